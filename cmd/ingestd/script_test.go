package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"ingestd": main})
}

// TestScripts runs each operator's story in testdata. Beside testscript's own commands there is
// `exits CODE ARG…`, which runs ingestd and checks its exit code.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "paste": paste},
		Setup: func(env *testscript.Env) error {
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}

// paste writes a copy of a config that ends in a table section, with the last output under that.
func paste(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: paste CONFIG COPY")
	}
	text := ts.ReadFile(args[0]) + strings.ReplaceAll("\n"+ts.ReadFile("stdout"), "\n", "\n      ")
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(text), 0o666))
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: exits CODE ARG…")
	}
	code, err := 0, ts.Exec("ingestd", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("ingestd exited with %d, not %s", code, args[0])
	}
}
