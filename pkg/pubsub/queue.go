package pubsub

import (
	"slices"
	"sync"
)

// maxBacklog is how many frames a subscriber may fall behind and still get all.
const maxBacklog = 256

// queue holds the frames that one subscriber has yet to be sent.
type queue struct {
	ready  chan struct{} // holds a token after a push
	hangUp func()

	mu     sync.Mutex // guards frames
	frames []frame
}

// push adds a frame for a topic that has the given number of keys.
func (q *queue) push(f frame, keys int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.frames = append(q.frames, f)
	if len(q.frames) > maxBacklog {
		q.dropReplacedLocked()
	}
	if len(q.frames) > maxBacklog+keys+1 {
		// Deletions have piled up. The subscriber starts afresh when it dials again.
		q.frames = nil
		q.hangUp()
	}
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// dropReplacedLocked drops the oldest frame whose key has a later one, so the
// newest values still arrive one by one.
func (q *queue) dropReplacedLocked() {
	later := map[string]bool{}
	oldest := -1
	for i, f := range slices.Backward(q.frames) {
		if later[f.key] {
			oldest = i
		}
		later[f.key] = true
	}
	if oldest >= 0 {
		q.frames = slices.Delete(q.frames, oldest, oldest+1)
	}
}

func (q *queue) pop() (f frame, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.frames) == 0 {
		return frame{}, false
	}
	f = q.frames[0]
	q.frames = slices.Delete(q.frames, 0, 1)
	return f, true
}
