package upkeep

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"ingestd/internal/base/retry"
	"ingestd/internal/base/value"
	"ingestd/partitions"
	"ingestd/record"
	"ingestd/table"
)

// calendar reads the time that a partition's values name, by partition.timestamp-pattern and
// partition.timestamp-formatter. It is safe for concurrent use.
type calendar struct {
	layout    partitions.Layout
	pattern   string
	keys      []int          // those in the pattern, longest name first, so that $dt does not match in $dt2
	formatter *value.Pattern // or nil
	zone      *time.Location
}

func newCalendar(t *table.Table, zone *time.Location) (*calendar, error) {
	c := &calendar{layout: t.Partitioning(), zone: cmp.Or(zone, time.UTC)}
	fields := c.layout.Fields
	c.layout.LegacyNames = false // which would spell a date as a number
	c.pattern = t.Options().String("partition.timestamp-pattern", "$"+fields[0].Name)
	for i, f := range fields {
		if strings.Contains(c.pattern, "$"+f.Name) {
			if c.keys = append(c.keys, i); f.Type.Kind == record.TimestampLTZ {
				c.zone = time.UTC // as an instant is spelt
			}
		}
	}
	slices.SortStableFunc(c.keys, func(a, b int) int { return len(fields[b].Name) - len(fields[a].Name) })
	if len(c.keys) == 0 {
		return nil, retry.Permanent(fmt.Errorf("table option partition.timestamp-pattern: %q names no partition key, as $%s would", c.pattern, fields[0].Name))
	}
	if text, ok := t.Options()["partition.timestamp-formatter"]; ok {
		var err error
		if c.formatter, err = value.CompilePattern(text); err != nil {
			return nil, retry.Permanent(fmt.Errorf("table option partition.timestamp-formatter: %w", err))
		}
	}
	return c, nil
}

// after returns the instant at which the wall clock shows d more than a partition's BinaryRow names.
func (c *calendar) after(partition []byte, d time.Duration) (_ time.Time, ok bool) {
	values, err := table.DecodeRow(nil, c.layout.Fields, partition)
	if err != nil {
		return time.Time{}, false
	}
	spec, err := c.layout.Spec(values)
	if err != nil {
		return time.Time{}, false
	}
	var pairs []string
	for _, i := range c.keys {
		pairs = append(pairs, "$"+spec[i].Key, spec[i].Value)
	}
	wall, ok := c.parse(strings.NewReplacer(pairs...).Replace(c.pattern))
	if !ok {
		return time.Time{}, false
	}
	// The last moment before is converted, so that an hour which the clocks repeat ends the second time.
	wall = wall.Add(d)
	zone := value.NewZone(c.zone)
	instant := zone.Instant(wall.Unix())
	if d > 0 {
		if later := wall.Unix() - 1 - zone.Offset(instant+86400); later+zone.Offset(later) == wall.Unix()-1 {
			instant = max(instant, later+1)
		}
	}
	return time.Unix(instant, int64(wall.Nanosecond())), true
}

var defaultTime = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)(?: (\d\d?):(\d\d?):(\d\d?)(?:\.\d{1,9})?)?$`)

// parse returns a wall clock as though it were UTC.
func (c *calendar) parse(text string) (wall time.Time, ok bool) {
	if c.formatter != nil {
		m, ok := c.formatter.Parse([]byte(text))
		return time.Unix(m.Seconds, 0).UTC(), ok && !m.NoDate
	}
	match := defaultTime.FindStringSubmatch(text)
	if match == nil {
		return wall, false
	}
	var n [6]int
	for i := range n {
		n[i], _ = strconv.Atoi(match[i+1])
	}
	wall = time.Date(n[0], time.Month(n[1]), n[2], n[3], n[4], n[5], 0, time.UTC)
	return wall, n == [6]int{wall.Year(), int(wall.Month()), wall.Day(), wall.Hour(), wall.Minute(), wall.Second()}
}
