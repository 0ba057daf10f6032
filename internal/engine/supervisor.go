package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"ingestd/internal/config"
)

// discoveryInterval is how often a topic pattern is matched again.
const discoveryInterval = 3 * time.Second

// Supervisor runs the pipelines of a config. One that stops leaves the others running.
type Supervisor struct {
	engine        *Engine
	ctx           context.Context
	untilCaughtUp bool

	mu      sync.Mutex
	changed *sync.Cond
	groups  map[string]*group
	active  int // goroutines that have yet to end
}

// group is one configured pipeline, and the Pipelines that it stands for.
type group struct {
	config    *config.Pipeline
	cancel    context.CancelFunc
	done      sync.WaitGroup
	pipelines []*Pipeline
	errs      []error
}

// Supervise starts every pipeline. When ctx ends they commit what they hold, and finish.
func (e *Engine) Supervise(ctx context.Context, untilCaughtUp bool) *Supervisor {
	s := &Supervisor{engine: e, ctx: ctx, untilCaughtUp: untilCaughtUp, groups: map[string]*group{}}
	s.changed = sync.NewCond(&s.mu)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cfg := range e.config.Pipelines {
		s.start(cfg, nil)
	}
	return s
}

// start runs cfg once the groups that it replaces have finished. The caller holds the lock.
func (s *Supervisor) start(cfg *config.Pipeline, replaced []*group) {
	ctx, cancel := context.WithCancel(s.ctx)
	g := &group{config: cfg, cancel: cancel}
	s.groups[cfg.Name] = g
	s.spawn(g, func() error {
		for _, old := range replaced {
			old.done.Wait()
		}
		if perTopic(cfg) {
			return s.discover(ctx, g)
		}
		return s.add(ctx, g, "", false)
	})
}

// spawn runs a part of a group, and keeps its error. The caller holds the lock.
func (s *Supervisor) spawn(g *group, run func() error) {
	s.active++
	g.done.Go(func() {
		err := run()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.active--; err != nil {
			g.errs = append(g.errs, err)
			// The last to stop is reported by Wait alone.
			if s.active > 0 {
				s.engine.opts.Logger.Error("a pipeline has stopped; the others go on", "pipeline", g.config.Name, "error", err)
			}
		}
		s.changed.Broadcast()
	})
}

func (s *Supervisor) add(ctx context.Context, g *group, topic string, foundLater bool) error {
	p, err := s.engine.newPipeline(g.config, topic)
	if err != nil {
		return err
	}
	p.foundLater = foundLater
	s.mu.Lock()
	defer s.mu.Unlock()
	g.pipelines = append(g.pipelines, p)
	s.spawn(g, func() error {
		defer p.Close()
		return p.Run(ctx, s.untilCaughtUp)
	})
	return nil
}

// discover starts a Pipeline for each topic, now and as new ones appear.
func (s *Supervisor) discover(ctx context.Context, g *group) error {
	logger := s.engine.opts.Logger.With("pipeline", g.config.Name)
	source, err := s.engine.openSource(g.config, "", logger)
	if err != nil {
		return err
	}
	defer source.Close()
	known := map[string]bool{}
	for first := true; ; first = false {
		names, err := topics(ctx, g.config, source)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // being told to stop is no failure
		case err != nil && first:
			return &Stop{Pipeline: g.config.Name, Err: err}
		case err != nil:
			logger.Warn("could not look for new topics", "error", err)
		case first && len(names) == 0:
			logger.Warn("no topic matches yet")
		}
		for _, topic := range names {
			if !known[topic] {
				known[topic] = true
				if err := s.add(ctx, g, topic, !first); err != nil {
					return err
				}
			}
		}
		if k := g.config.Source.Kafka; s.untilCaughtUp || k == nil || k.TopicPattern == "" || sleep(ctx, discoveryInterval) != nil {
			return nil //nolint:nilerr // as above
		}
	}
}

// Reload makes the given pipelines the ones that run. Those that are unchanged and running are not
// disturbed; those that changed or had stopped start again, after committing what they hold.
func (s *Supervisor) Reload(pipelines []*config.Pipeline) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var retired []*group
	for name, g := range s.groups {
		if len(g.errs) > 0 || !slices.ContainsFunc(pipelines, g.config.Equal) {
			g.cancel()
			retired = append(retired, g)
			delete(s.groups, name)
		}
	}
	for _, cfg := range pipelines {
		if s.groups[cfg.Name] == nil {
			s.start(cfg, slices.DeleteFunc(slices.Clone(retired), func(g *group) bool { return g.config.ID != cfg.ID }))
		}
	}
}

// Wait returns when no pipeline is left, with the errors of those that stopped.
func (s *Supervisor) Wait() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.active > 0 {
		s.changed.Wait()
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(s.groups)) {
		s.groups[name].cancel()
		errs = append(errs, s.groups[name].errs...)
	}
	return errors.Join(errs...)
}

// Progress returns that of each Pipeline, by name.
func (s *Supervisor) Progress() []Progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Progress
	for _, g := range s.groups {
		for _, p := range g.pipelines {
			all = append(all, p.Progress())
		}
	}
	slices.SortFunc(all, func(a, b Progress) int { return cmp.Compare(a.Pipeline, b.Pipeline) })
	return all
}
