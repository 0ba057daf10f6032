// Drain reads a topic or a stream with the plain client library and discards the records. What it
// costs is the floor under any program built the usual way on that library.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	broker := flag.String("kafka", "", "read from this `broker`")
	url := flag.String("nats", "", "read from JetStream at this `URL`")
	name := flag.String("name", "events", "the topic or the stream")
	rows := flag.Int("rows", 1_000_000, "how many records to read")
	flag.Parse()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	err := errors.New("give -kafka or -nats")
	switch {
	case *broker != "":
		err = drainKafka(ctx, *broker, *name, *rows)
	case *url != "":
		err = drainJetStream(ctx, *url, *name, *rows)
	}
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, "drain:", err)
		os.Exit(1)
	}
}

func drainKafka(ctx context.Context, broker, topic string, rows int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer client.Close()
	for rows > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		rows -= fetches.NumRecords()
	}
	return nil
}

func drainJetStream(ctx context.Context, url, stream string, rows int) error {
	conn, err := nats.Connect(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	consumer, err := js.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	done := make(chan struct{})
	consuming, err := consumer.Consume(func(jetstream.Msg) {
		if rows--; rows == 0 {
			close(done)
		}
	}, jetstream.PullMaxMessages(10_000))
	if err != nil {
		return err
	}
	defer consuming.Stop()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
