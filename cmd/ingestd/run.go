package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
)

type runFlags struct {
	untilCaughtUp, asJSON bool
}

func (a *app) runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run -c FILE",
		Short: "Run the pipelines",
		Long: `Run the config's pipelines, creating their tables if need be.

SIGTERM or SIGINT commits what is buffered and exits 0; a second signal exits at once. Either way
nothing is lost or repeated. A pipeline that stops leaves the others running.`,
		Example: "  ingestd run -c ingestd.yaml\n  ingestd run -c ingestd.yaml --until-caught-up",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.run(cmd.Context(), flags) },
	}
	cmd.Flags().BoolVar(&flags.untilCaughtUp, "until-caught-up", false, "stop once all that the sources held at the start is committed")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print the summary as JSON")
	return cmd
}

func (a *app) run(ctx context.Context, flags runFlags) error {
	started := time.Now()
	e, _, err := a.openEngine(ctx)
	if err != nil {
		return err
	}
	supervisor := e.Supervise(ctx, flags.untilCaughtUp)
	stopProgress := func() {}
	if flags.untilCaughtUp && a.terminal.live {
		stopProgress = a.showProgress(supervisor.Progress)
	}
	err = supervisor.Wait()
	stopProgress()
	if printErr := a.printSummary(summarize(supervisor.Progress(), e.Lake().Meter, time.Since(started)), flags.asJSON); err == nil {
		return printErr
	}
	return err
}
