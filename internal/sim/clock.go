package sim

import (
	"container/heap"
	"errors"
	"time"
)

// maxEventsToSettle is far more than any one request needs.
const maxEventsToSettle = 50_000

// clock is simulated time: a queue of events, which run in order.
type clock struct {
	epoch   time.Time
	now     time.Duration
	events  eventQueue
	created int
	busy    int // queued events that are work under way
}

type event struct {
	at    time.Duration
	order int // breaks ties
	busy  bool
	run   func()
}

// after queues work that is under way, which Settle waits for.
func (w *World) after(delay time.Duration, run func()) {
	w.clock.busy++
	w.clock.push(event{at: w.clock.now + delay, busy: true, run: run})
}

// alarm queues a timer, which Settle does not wait for.
func (w *World) alarm(delay time.Duration, run func()) {
	w.clock.push(event{at: w.clock.now + delay, run: run})
}

func (c *clock) push(e event) {
	c.created++
	e.order = c.created
	heap.Push(&c.events, e)
}

func (c *clock) dueBy(at time.Duration) bool { return len(c.events) > 0 && c.events[0].at <= at }

func (c *clock) runNext() {
	e := heap.Pop(&c.events).(event)
	c.now = e.at
	if e.busy {
		c.busy--
	}
	e.run()
}

// Now is the true time, which a host's own clock may differ from.
func (w *World) Now() time.Time { return w.clock.epoch.Add(w.clock.now) }

// Run lets that much time pass.
func (w *World) Run(period time.Duration) {
	end := w.clock.now + period
	for minute, events := time.Duration(0), 0; w.clock.dueBy(end); events++ {
		if w.clock.now > minute+time.Minute {
			minute, events = w.clock.now, 0
		}
		if events > maxEventsToSettle {
			w.harm("the site never comes to rest")
			return
		}
		w.clock.runNext()
	}
	w.clock.now = end
}

// Settle runs until all that can happen at once has happened, and only timers are left.
func (w *World) Settle() error {
	for range maxEventsToSettle {
		if w.clock.busy == 0 && !w.clock.dueBy(w.clock.now+w.timing.Tick) {
			return nil
		}
		w.clock.runNext()
	}
	return errors.New("the site never comes to rest")
}

// eventQueue implements heap.Interface.
type eventQueue []event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *eventQueue) Push(e any)   { *q = append(*q, e.(event)) }

func (q eventQueue) Less(i, j int) bool {
	if q[i].at != q[j].at {
		return q[i].at < q[j].at
	}
	return q[i].order < q[j].order
}

func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
