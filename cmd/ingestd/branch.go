package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"ingestd/catalog"
	"ingestd/table"
)

type branchReport struct {
	Branch    string `json:"branch"` // as a table's name
	Snapshots int    `json:"snapshots"`
	Applied   bool   `json:"applied"`
}

func (a *app) branchCommand() *cobra.Command {
	list := a.tableVerb("list TABLE", "List a table's branches, other than main", cobra.ExactArgs(1), a.listBranches)
	var fromTag string
	create := a.tableVerb("create TABLE BRANCH", "Start a branch, empty or at a tag", cobra.ExactArgs(2),
		func(ctx context.Context, args []string, asJSON bool) error {
			return a.createBranch(ctx, args[0], args[1], fromTag, asJSON)
		})
	create.Flags().StringVar(&fromTag, "from-tag", "", "start with the rows that the table had at this `TAG`")
	var apply bool
	remove := a.tableVerb("delete TABLE BRANCH", "Delete a branch, with its snapshots and checkpoint logs", cobra.ExactArgs(2),
		func(ctx context.Context, args []string, asJSON bool) error {
			return a.deleteBranch(ctx, args[0], args[1], apply, asJSON)
		})
	remove.Flags().BoolVar(&apply, "apply", false, "delete it, and not only say what would go")
	return group("branch", "List, create and delete branches", list, create, remove)
}

// branchCatalog is a catalog with branches, as both kinds are.
type branchCatalog interface {
	catalog.Catalog
	catalog.Brancher
}

// openBranches returns the catalog of a table that can have branches.
func (a *app) openBranches(ctx context.Context, name string) (branchCatalog, table.Identifier, error) {
	l, t, err := a.openTable(ctx, name, nil)
	if err != nil {
		return nil, table.Identifier{}, err
	}
	c, ok := l.Catalog.(branchCatalog)
	if !ok || t.IsFormatTable() {
		return nil, table.Identifier{}, usagef("%s can have no branches; only a Paimon table can", name)
	}
	id, err := table.ParseIdentifier(name) // not t's, which follows a stored branch option
	return c, id, err
}

func (a *app) listBranches(ctx context.Context, args []string, asJSON bool) error {
	c, id, err := a.openBranches(ctx, args[0])
	if err != nil {
		return err
	}
	names, err := c.ListBranches(ctx, id.OnBranch(""))
	if err != nil {
		return err
	}
	return a.printNames("branches", names, asJSON)
}

func checkBranchName(id table.Identifier, branch string) error {
	id.Branch = branch
	err := table.CheckName("branch", branch)
	if err == nil {
		err = id.Validate()
	}
	if err != nil {
		return usageError{err}
	}
	return nil
}

func describeBranch(ctx context.Context, c catalog.Catalog, id table.Identifier, applied bool) (branchReport, error) {
	t, err := c.LoadTable(ctx, id, nil)
	if err != nil {
		return branchReport{Branch: id.String(), Applied: applied}, err
	}
	ids, err := t.SnapshotIDs(ctx)
	return branchReport{id.String(), len(ids), applied}, err
}

func (a *app) printBranch(verb string, r branchReport, asJSON bool) error {
	if asJSON {
		return a.printJSON(r)
	}
	_, err := fmt.Fprintf(a.stdout, "%s %s, with %s\n", verb, r.Branch, counted(int64(r.Snapshots), "snapshot"))
	return err
}

func (a *app) createBranch(ctx context.Context, name, branch, fromTag string, asJSON bool) error {
	c, id, err := a.openBranches(ctx, name)
	if err != nil {
		return err
	}
	if err := checkBranchName(id, branch); err != nil {
		return err
	}
	if err := c.CreateBranch(ctx, id, branch, fromTag); err != nil {
		return err
	}
	r, err := describeBranch(ctx, c, id.OnBranch(branch), true)
	if err != nil {
		return err
	}
	return a.printBranch("created", r, asJSON)
}

func (a *app) deleteBranch(ctx context.Context, name, branch string, apply, asJSON bool) error {
	c, id, err := a.openBranches(ctx, name)
	if err != nil {
		return err
	}
	if err := checkBranchName(id, branch); err != nil {
		return err
	}
	names, err := c.ListBranches(ctx, id.OnBranch(""))
	if err != nil {
		return err
	}
	if !slices.Contains(names, branch) {
		return fmt.Errorf("%s: %w", id.OnBranch(branch), catalog.ErrBranchNotFound)
	}
	r, err := describeBranch(ctx, c, id.OnBranch(branch), apply)
	if err != nil { // One whose creation was cut short does not load, and must still be deleted.
		a.logger.Warn("cannot read the branch, so its snapshots are not counted", "error", err)
	}
	if !apply {
		fmt.Fprintln(a.stderr, "Nothing was changed; add --apply.")
		return a.printBranch("would delete", r, asJSON)
	}
	if err := c.DeleteBranch(ctx, id.OnBranch(""), branch); err != nil {
		return err
	}
	return a.printBranch("deleted", r, asJSON)
}
