// Package notify sends messages to chat, paging and push services through shoutrrr.
//
// A URL is a secret, and shoutrrr's errors repeat it in many forms. So the log
// and errors name a service by its place in the list, and quote no error.
package notify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
)

const (
	queueSize   = 32
	sendTimeout = 30 * time.Second
	// flushTimeout lets the last message out while the node goes down.
	flushTimeout = 2 * time.Second
	// Some services have no timeout of their own, and none can be cancelled.
	maxHanging = 4
	maxText    = 1000 // characters; Pushover refuses more than 1024
	maxURLFile = 64 << 10
)

// Notifier delivers each message to each service once, in order. A slow service
// holds up only itself.
type Notifier struct {
	targets []*target
	timeout time.Duration
}

type message struct {
	title, body string
	severity    model.Severity
}

type target struct {
	url      string
	log      logrus.FieldLogger
	queue    chan message
	inFlight chan struct{}
}

// New checks the URLs, without using the network. With none, messages go nowhere.
func New(cfg config.Notify, log logrus.FieldLogger) (*Notifier, error) {
	n := &Notifier{timeout: sendTimeout}
	for i, url := range cfg.URLs {
		if err := n.add(url, fmt.Sprintf("notify.urls[%d]", i), log); err != nil {
			return nil, err
		}
	}
	lines, err := readLines(cfg.URLFile)
	if err != nil {
		return nil, fmt.Errorf("notify.urlFile: %w", err)
	}
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if err := n.add(line, fmt.Sprintf("%s:%d", cfg.URLFile, i+1), log); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// Check returns the error that New would.
func Check(cfg config.Notify) error {
	_, err := New(cfg, logrus.New()) // a notifier that is not run logs nothing
	return err
}

func (n *Notifier) add(url, place string, log logrus.FieldLogger) error {
	if err := checkURL(url); err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	n.targets = append(n.targets, &target{
		url: url, log: log.WithField("service", place),
		queue: make(chan message, queueSize), inFlight: make(chan struct{}, maxHanging),
	})
	return nil
}

// URLs returns the services' URLs, which are secrets.
func (n *Notifier) URLs() (urls []string) {
	for _, t := range n.targets {
		urls = append(urls, t.url)
	}
	return urls
}

func readLines(path string) ([]string, error) {
	if path == "" {
		return nil, nil
	}
	text, err := textfile.ReadText(path, maxURLFile)
	if err != nil {
		return nil, err
	}
	return strings.Split(string(text), "\n"), nil
}

// Send queues a message and returns at once. A service that is 32 messages
// behind misses it.
func (n *Notifier) Send(title, body string, severity model.Severity) {
	m := message{title: oneLine(title), body: oneLine(body), severity: severity}
	for _, t := range n.targets {
		select {
		case t.queue <- m:
		default:
			t.log.Warn("dropped a notification: the queue is full")
		}
	}
}

// oneLine also keeps a title from adding headers to a request.
func oneLine(text string) string { return fmt.Sprintf("%.*s", maxText, phrase.Line(text)) }

// Run delivers messages until ctx ends, and then for at most two more seconds
// if some are left.
func (n *Notifier) Run(ctx context.Context) {
	flush, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var workers sync.WaitGroup
	for _, t := range n.targets {
		workers.Go(func() { t.run(flush, ctx.Done(), n.timeout) })
	}
	<-ctx.Done()
	defer time.AfterFunc(flushTimeout, cancel).Stop()
	workers.Wait()
}

func (t *target) run(ctx context.Context, stop <-chan struct{}, timeout time.Duration) {
	for ctx.Err() == nil {
		select {
		case m := <-t.queue:
			if err := t.deliver(ctx, m, timeout); err != nil {
				t.log.WithError(err).Warn("cannot send a notification")
			}
		case <-stop:
			if len(t.queue) == 0 {
				return
			}
		}
	}
}

func (t *target) deliver(ctx context.Context, m message, timeout time.Duration) error {
	select {
	case t.inFlight <- struct{}{}:
	default:
		return errors.New("earlier messages still have no answer")
	}
	result := make(chan error, 1)
	go func() {
		err := send(t.url, m)
		<-t.inFlight
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-time.After(timeout):
		return fmt.Errorf("no answer in %s", timeout)
	case <-ctx.Done():
		return errors.New("no answer before the agent stopped")
	}
}
