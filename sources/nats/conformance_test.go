package nats_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"ingestd/internal/testkit/natstest"
	"ingestd/sources"
	"ingestd/sources/nats"
	"ingestd/sources/sourcetest"
)

const (
	stream  = "EVENTS"
	ours    = "events.ours"
	theirs  = "events.theirs"
	durable = "ingestd-0123abcd"
)

var (
	partition = sources.Partition{Stream: stream}
	values    = sourcetest.Values
	consumed  = []jetstream.RetentionPolicy{jetstream.InterestPolicy, jetstream.WorkQueuePolicy}
	policies  = append([]jetstream.RetentionPolicy{jetstream.LimitsPolicy}, consumed...)
)

func config(policy jetstream.RetentionPolicy) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: stream, Subjects: []string{"events.>"}, Retention: policy}
}

// start runs a server with one empty stream.
func start(t *testing.T, config jetstream.StreamConfig) *natstest.Server {
	t.Parallel()
	server := natstest.Start(t)
	server.CreateStream(config)
	return server
}

func newSource(t testing.TB, server *natstest.Server, configure ...func(*nats.Options)) sources.Source {
	t.Helper()
	opts := nats.Options{URL: server.URL, Stream: stream, LeaseTTL: 5 * time.Second}
	for _, change := range configure {
		change(&opts)
	}
	source, err := nats.New(opts)
	must(t, err)
	t.Cleanup(func() { _ = source.Close() })
	return source
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func each(t *testing.T, policies []jetstream.RetentionPolicy, test func(*testing.T, jetstream.RetentionPolicy)) {
	t.Parallel()
	for _, policy := range policies {
		t.Run(policy.String(), func(t *testing.T) { test(t, policy) })
	}
}

// register makes our durable, without which an interest stream keeps nothing.
func register(t *testing.T, source sources.Source) {
	t.Helper()
	sourcetest.NewLog(t).ReadAll(source, sources.CatchUp)
}

func TestConformance(t *testing.T) {
	each(t, policies, func(t *testing.T, policy jetstream.RetentionPolicy) {
		t.Parallel()
		sourcetest.Run(t, sourcetest.Capabilities{Follows: true, Shares: true}, func(t *testing.T) sourcetest.Fixture {
			server := start(t, config(policy))
			register(t, newSource(t, server))
			return sourcetest.Fixture{
				New:    func() sources.Source { return newSource(t, server) },
				Append: func(values ...string) { server.Publish(ours, values...) },
				Trim: func(before int64) {
					must(t, server.Stream(stream).Purge(t.Context(), jetstream.WithPurgeSequence(uint64(before))))
				},
				Recreate: func() {
					must(t, server.JetStream().DeleteStream(t.Context(), stream))
					server.CreateStream(config(policy))
				},
			}
		})
	})
}
