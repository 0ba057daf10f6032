package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// inFlight is how many messages may await their acknowledgement.
const inFlight = 2048

type jetStreamSink struct {
	conn    *nats.Conn
	js      jetstream.JetStream
	name    string
	pending chan jetstream.PubAckFuture // oldest first
}

func openJetStream(ctx context.Context, url, name string) (sink, error) {
	conn, err := nats.Connect(url)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(time.Minute))
	if err == nil {
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{name}})
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		conn.Close()
		return nil, fmt.Errorf("creating stream %s: %w", name, err)
	}
	return &jetStreamSink{conn, js, name, make(chan jetstream.PubAckFuture, inFlight)}, nil
}

func (s *jetStreamSink) send(ctx context.Context, record []byte) error {
	if err := s.awaitAllBut(ctx, inFlight-1); err != nil {
		return err
	}
	ack, err := s.js.PublishAsync(s.name, bytes.Clone(record))
	if err == nil {
		s.pending <- ack
	}
	return err
}

func (s *jetStreamSink) flush(ctx context.Context) error { return s.awaitAllBut(ctx, 0) }

func (s *jetStreamSink) awaitAllBut(ctx context.Context, n int) error {
	for len(s.pending) > n {
		oldest := <-s.pending
		select {
		case <-oldest.Ok():
		case err := <-oldest.Err():
			return fmt.Errorf("publishing to %s: %w", s.name, err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *jetStreamSink) Close() error {
	s.conn.Close()
	return nil
}
