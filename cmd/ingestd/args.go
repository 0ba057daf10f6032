package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// explainArgs makes cmd and the verbs below it say which argument is missing or too many.
func explainArgs(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if check(cmd, args) == nil {
				return nil
			}
			return wrongArgs(cmd, args, check)
		}
	}
	for _, verb := range cmd.Commands() {
		explainArgs(verb)
	}
}

func wrongArgs(cmd *cobra.Command, args []string, check cobra.PositionalArgs) error {
	if cmd.HasSubCommands() {
		return fmt.Errorf("%s has no command %q; it has %s", cmd.Name(), args[0], verbsOf(cmd))
	}
	for _, arg := range args {
		if ext := filepath.Ext(arg); ext == ".yaml" || ext == ".yml" {
			return fmt.Errorf("a config is given with -c, as in -c %s", arg)
		}
	}
	problem := "an argument is missing"
	for n := range args {
		if check(cmd, args[:n]) == nil {
			problem = fmt.Sprintf("%q is one argument too many", args[n])
		}
	}
	return fmt.Errorf("%s; the call is: %s", problem, cmd.UseLine())
}

func verbsOf(group *cobra.Command) string {
	var names []string
	for _, verb := range group.Commands() {
		names = append(names, verb.Name())
	}
	return strings.Join(names, ", ")
}

// refuseEmptyFlags catches an unset shell variable, which would otherwise widen a call to all rows,
// all pipelines or all of history. Filters whose empty value plainly means "all" may be empty.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Value.Type() == "string" && f.Value.String() == "" && !slices.Contains([]string{"where", "prefix", "token"}, f.Name) {
			err = fmt.Errorf("--%s is empty; give it a value, or leave it out", f.Name)
		}
	})
	return err
}
