package kube

import (
	"net/http"
	"time"
)

// clockReading is the Date header of one answer.
type clockReading struct {
	date     time.Time
	received time.Time // with a monotonic reading, so setting this host's clock changes nothing
}

func (c *Connection) noteTime(response *http.Response) {
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.clock.Store(&clockReading{date: date, received: time.Now()})
	}
}

// ServerTime is the API server's time, to about a second. It is zero before the server's first answer.
func (c *Connection) ServerTime() time.Time {
	last := c.clock.Load()
	if last == nil {
		return time.Time{}
	}
	return last.date.Add(time.Since(last.received))
}
