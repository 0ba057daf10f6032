package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) runCommand() *cobra.Command {
	var untilCaughtUp bool
	cmd := &cobra.Command{
		Use:   "run -c FILE",
		Short: "Run the pipelines",
		Long: `Run the config's pipelines, creating their tables if need be.

SIGTERM or SIGINT commits what is buffered and exits 0; a second signal exits at once. Either way
nothing is lost or repeated. A pipeline that stops leaves the others running.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			e, _, err := a.openEngine(cmd.Context())
			if err != nil {
				return err
			}
			supervisor := e.Supervise(cmd.Context(), untilCaughtUp)
			err = supervisor.Wait()
			for _, p := range supervisor.Progress() {
				fmt.Fprintf(a.stdout, "%s: %d rows into %s\n", p.Pipeline, p.Committed.Rows, p.Table)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&untilCaughtUp, "until-caught-up", false, "stop once all that the sources held at the start is committed")
	return cmd
}
