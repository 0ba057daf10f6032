package engine

import (
	"context"

	"ingestd/checkpoint"
	"ingestd/internal/upkeep"
	"ingestd/table"
)

// keepers do the upkeep of a pipeline's tables. Nil does none.
type keepers struct{ all []*upkeep.Keeper }

// startUpkeep returns how to end it, given the run's error. A run that has caught up lets upkeep
// finish; one that failed or was told to stop cuts it short.
func (p *Pipeline) startUpkeep(ctx context.Context) (end func(runErr *error)) {
	if !p.config.Maintenance.Enabled {
		return func(*error) {}
	}
	ctx, cancel := context.WithCancel(ctx)
	k := new(keepers)
	keep := func(role checkpoint.Role, current func() *table.Table) {
		k.all = append(k.all, upkeep.Start(ctx, upkeep.KeeperOptions{
			Options: upkeep.Options{Formats: p.engine.lake.Formats, Budget: p.engine.budget, Zone: p.config.TimeZone},
			Table:   current, Log: p.committer.Log(), Role: role, Logger: p.logger,
		}))
	}
	keep(checkpoint.RoleRows, func() *table.Table { return p.shape.Load().rows.Table() })
	if _, ok := p.DeadLetters(); ok {
		keep(checkpoint.RoleDeadLetters, func() *table.Table { return p.shape.Load().letters.Table() })
	}
	p.keepers.Store(k)
	return func(runErr *error) {
		defer cancel()
		if *runErr != nil {
			cancel()
		}
		for _, keeper := range k.all {
			keeper.Close()
		}
	}
}

func (k *keepers) committed(entry *checkpoint.Entry) {
	if k == nil {
		return
	}
	for _, keeper := range k.all {
		keeper.Committed(entry)
	}
}

func (k *keepers) stats() (sum upkeep.Stats) {
	if k == nil {
		return sum
	}
	for _, keeper := range k.all {
		sum = sum.Plus(keeper.Stats())
	}
	return sum
}
