package lab

import "time"

// runModels steps the models after an event or at a deadline that one has set.
func (l *Lab) runModels() {
	const longestSleep, shortestSleep = 500 * time.Millisecond, 2 * time.Millisecond
	ctx := l.t.Context()
	for ctx.Err() == nil {
		l.mu.Lock()
		l.nextStep = time.Now().Add(longestSleep)
		l.stepModels()
		sleep := time.Until(l.nextStep)
		l.mu.Unlock()
		select {
		case <-l.wake:
		case <-time.After(sleep):
		case <-ctx.Done():
		}
		time.Sleep(shortestSleep)
	}
}

// stepModels leaves KubeVirt and Longhorn as they are while there is no API for them to work with.
func (l *Lab) stepModels() {
	for _, n := range l.nodes {
		n.step()
	}
	if !l.HasQuorum() {
		return
	}
	if l.virt != nil {
		l.virt.step()
	}
	if l.storage != nil {
		l.storage.step()
	}
}

// due reports whether the time has come. If not, the models are stepped again when it does.
func (l *Lab) due(at time.Time) bool {
	if !time.Now().Before(at) {
		return true
	}
	if at.Before(l.nextStep) {
		l.nextStep = at
	}
	return false
}

func (l *Lab) wakeModels() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// lock takes the models' mutex: defer l.lock()().
func (l *Lab) lock() (unlock func()) {
	l.mu.Lock()
	return l.mu.Unlock
}

// lockAndWake is lock for a change that the models must react to.
func (l *Lab) lockAndWake() (unlock func()) {
	l.mu.Lock()
	return func() {
		l.mu.Unlock()
		l.wakeModels()
	}
}
