package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// failure keeps the first error of sends that finish in the background.
type failure struct{ first atomic.Pointer[error] }

func (f *failure) set(err error) { f.first.CompareAndSwap(nil, &err) }

func (f *failure) get() error {
	if err := f.first.Load(); err != nil {
		return *err
	}
	return nil
}

// kafkaSink deals records to the partitions in turn, in lz4 batches.
type kafkaSink struct {
	client *kgo.Client
	failed failure
}

func openKafka(ctx context.Context, brokers, topic string, partitions int) (sink, error) {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(strings.Split(brokers, ",")...),
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
	)
	if err != nil {
		return nil, err
	}
	_, err = kadm.NewClient(client).CreateTopic(ctx, int32(partitions), -1, nil, topic)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		client.Close()
		return nil, fmt.Errorf("creating topic %s: %w", topic, err)
	}
	return &kafkaSink{client: client}, nil
}

func (s *kafkaSink) send(ctx context.Context, record []byte) error {
	s.client.Produce(ctx, kgo.SliceRecord(bytes.Clone(record)), func(_ *kgo.Record, err error) {
		if err != nil {
			s.failed.set(err)
		}
	})
	return s.failed.get()
}

func (s *kafkaSink) flush(ctx context.Context) error {
	return errors.Join(s.client.Flush(ctx), s.failed.get())
}

func (s *kafkaSink) Close() error {
	s.client.Close()
	return nil
}
