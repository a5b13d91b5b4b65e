package order

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestIdleAgentsLookForDeletedNodesAtDifferentTimes(t *testing.T) {
	looksByMinute := map[time.Duration]int{}
	for i := range 100 {
		interval := lookInterval("node-" + strconv.Itoa(i))
		assert.GreaterOrEqual(t, interval, 10*time.Minute)
		assert.Less(t, interval, 20*time.Minute)
		looksByMinute[interval.Truncate(time.Minute)]++
	}
	for minute, looks := range looksByMinute {
		assert.LessOrEqual(t, looks, 20, "at %s", minute)
	}
}
