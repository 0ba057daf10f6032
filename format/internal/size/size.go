// Package size reads the sizes in table options.
package size

import (
	"strconv"
	"strings"
)

// Parse reads a size as Paimon spells one, or returns 0.
func Parse(text string) int64 {
	text = strings.ToLower(strings.TrimSpace(text))
	unit := strings.TrimLeft(text, "0123456789")
	n, err := strconv.ParseInt(text[:len(text)-len(unit)], 10, 64)
	for i, names := range [...][3]string{
		{"", "b", "bytes"}, {"k", "kb", "kibibytes"}, {"m", "mb", "mebibytes"}, {"g", "gb", "gibibytes"}, {"t", "tb", "tebibytes"},
	} {
		for _, name := range names {
			if err == nil && strings.TrimSpace(unit) == name && n<<(10*i)>>(10*i) == n {
				return n << (10 * i)
			}
		}
	}
	return 0
}
