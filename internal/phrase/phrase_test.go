package phrase

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		1400 * time.Millisecond:         "1s",
		59700 * time.Millisecond:        "1m",
		59*time.Minute + 45*time.Second: "1h",
		150 * time.Minute:               "2h30m",
		24 * time.Hour:                  "24h",
	} {
		assert.Equal(t, want, Duration(d))
	}
}

func TestClipCutsNoCharacterInHalf(t *testing.T) {
	clipped := Clip("a" + strings.Repeat("é", 400))
	assert.True(t, utf8.ValidString(clipped))
	assert.Len(t, clipped, 599+len("..."))
}

func TestBytes(t *testing.T) {
	for n, want := range map[int64]string{300: "300 B", 2 << 10: "2 KiB", 2<<20 - 100<<10: "1.9 MiB", 100 << 20: "100 MiB", 1000 << 20: "1000 MiB", 3 << 29: "1.5 GiB"} {
		assert.Equal(t, want, Bytes(n))
	}
}
