// Command ingestd lands Kafka and NATS streams, and files, in Apache Paimon tables, exactly once.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"ingestd/internal/config"
	"ingestd/internal/engine"
)

// The exit codes.
const (
	exitOK       = 0
	exitFailure  = 1
	exitUsage    = 2 // a wrong call or config
	exitDecision = 3 // an operator must decide
)

func main() { os.Exit(execute(untilSignal(os.Stderr), os.Args[1:], os.Stdout, os.Stderr)) }

// untilSignal returns a context that the first SIGINT or SIGTERM ends. The second ends the process.
func untilSignal(stderr io.Writer) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		fmt.Fprintln(stderr, "ingestd: stopped at once; what was not committed will be read again")
		os.Exit(exitFailure)
	}()
	return ctx
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	app := &app{stdout: stdout, stderr: stderr}
	root := app.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	fmt.Fprintln(stderr, err)
	switch {
	case !app.started || errors.As(err, new(usageError)):
		fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	case engine.NeedsDecision(err):
		return exitDecision
	case errors.As(err, new(*config.Error)):
		return exitUsage
	default:
		return exitFailure
	}
}

// usageError is a wrong call that only the verb itself can notice.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
