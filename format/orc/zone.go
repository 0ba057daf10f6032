package orc

import (
	"strings"
	"time"
	_ "time/tzdata" // a file names its writer's zone, and a host may have no database of them
)

// javaFirstSecond is the start of 1900. Before it, Java takes a zone for its standard time of today.
const javaFirstSecond = -2208988800

// zone turns the seconds of a TIMESTAMP, which are an instant counted from the start of 2015 in
// the writer's zone, back into the time on the writer's clock.
type zone struct {
	location *time.Location // nil for UTC
	epoch    int64
	java     bool
	standard int64
}

var utc = zone{epoch: epochSecond}

func loadZone(name string, java bool) (zone, error) {
	if name == "" || name == "UTC" || name == "GMT" {
		return utc, nil
	}
	location, err := time.LoadLocation(name)
	if fixed, failed := time.Parse("-07:00", strings.TrimPrefix(name, "GMT")); failed == nil {
		_, offset := fixed.Zone()
		location, err = time.FixedZone(name, offset), nil
	}
	if err != nil || name == "Local" {
		return utc, unsupported("the file's timestamps are in the unknown time zone %q", name)
	}
	_, winter := time.Date(2100, time.January, 1, 0, 0, 0, 0, location).Zone()
	_, summer := time.Date(2100, time.July, 1, 0, 0, 0, 0, location).Zone()
	return zone{location, time.Date(2015, time.January, 1, 0, 0, 0, 0, location).Unix(), java, int64(min(winter, summer))}, nil
}

// offset returns the seconds by which the zone's clocks are ahead of UTC.
func (z *zone) offset(second int64) int64 {
	switch {
	case z.location == nil:
		return 0
	case z.java && second < javaFirstSecond:
		return z.standard
	default:
		_, offset := time.Unix(second, 0).In(z.location).Zone()
		return int64(offset)
	}
}
