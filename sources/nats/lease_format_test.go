package nats

import (
	"encoding/json"
	"testing"
)

func TestALeaseKeepsTheSpellingOfVersion1(t *testing.T) {
	const want = `{"version":1,"holder":"host-7QK2M4XA","pipeline":"clicks","ttlMillis":10000}`
	got, err := json.Marshal(leaseValue{Version: 1, Holder: "host-7QK2M4XA", Pipeline: "clicks", TTL: 10000})
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
