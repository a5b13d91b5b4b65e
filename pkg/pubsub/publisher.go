package pubsub

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/zedkube/zedkube/internal/unixsock"
)

// Publisher owns one topic. It is safe for concurrent use.
type Publisher[T any] struct {
	topic    Topic
	listener *unixsock.Listener
	closing  chan struct{}
	serving  sync.WaitGroup

	mu     sync.Mutex // guards the fields below
	items  map[string]item
	queues map[*queue]struct{} // one for each subscriber
	closed bool
}

// item is the state of one key.
type item struct {
	value []byte      // the last that was published
	sent  []byte      // the last that fitted the socket, if any
	file  fs.FileInfo // nil if value could not be written
}

// NewPublisher starts to serve a topic, with the values that an earlier publisher
// left in its files. It replaces a stale socket. If the topic has a live
// publisher it touches nothing, and fails with ErrInUse.
func NewPublisher[T any](t Topic) (*Publisher[T], error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	listener, err := unixsock.Listen(network, t.socket())
	if err != nil {
		return nil, err
	}
	p := &Publisher[T]{
		topic: t, listener: listener, closing: make(chan struct{}),
		items: t.load(), queues: map[*queue]struct{}{},
	}
	p.serving.Go(func() { listener.Serve(maxSubscribers, p.serve) })
	return p, nil
}

// Publish sets the value of key, and never waits for a subscriber. Subscribers
// get every value in order; one that falls more than 256 behind loses the oldest
// that have since been replaced. An equal value is not sent or written again,
// but a file, folder or socket that was deleted is made again.
//
// An error does not undo the rest. A value whose file cannot be written is still
// sent, and the file of the value before is removed; Repair tries again. One that
// fails with ErrTooLarge is still written, and subscribers keep the one before.
func (p *Publisher[T]) Publish(key string, v T) error {
	data, err := json.Marshal(v)
	if err != nil {
		return fmt.Errorf("%s %q: %w", p.topic.Name, key, err)
	}
	return p.publish(key, data, data)
}

// PublishShortened is Publish for a value that is too large for the socket. The
// file gets whole, and subscribers get short.
func (p *Publisher[T]) PublishShortened(key string, whole, short T) error {
	forFile, wholeErr := json.Marshal(whole)
	forSocket, shortErr := json.Marshal(short)
	if err := errors.Join(wholeErr, shortErr); err != nil {
		return fmt.Errorf("%s %q: %w", p.topic.Name, key, err)
	}
	return p.publish(key, forFile, forSocket)
}

func (p *Publisher[T]) publish(key string, forFile, forSocket []byte) error {
	if err := checkName("key", key); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fs.ErrClosed
	}
	socketErr := p.listener.Restore()
	if errors.Is(socketErr, ErrInUse) {
		return socketErr // the files are another publisher's now
	}

	it := p.items[key]
	var fileErr, sizeErr error
	if !bytes.Equal(it.value, forFile) || !p.topic.unchanged(key, it.file) {
		it.value = forFile
		it.file, fileErr = p.topic.writeFile(key, forFile)
	}
	if len(forSocket) > MaxValueSize {
		sizeErr = fmt.Errorf("%s %q has %d bytes, over %d: %w", p.topic.Name, key, len(forSocket), MaxValueSize, ErrTooLarge)
	} else if !bytes.Equal(it.sent, forSocket) {
		it.sent = forSocket
		p.sendLocked(frame{verb: verbUpdate, key: key, value: forSocket})
	}
	p.items[key] = it
	return errors.Join(socketErr, fileErr, sizeErr)
}

// Repair makes the socket and the files again if they have been deleted or
// changed, or could not be written. Otherwise it does nothing.
func (p *Publisher[T]) Repair() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fs.ErrClosed
	}
	err := p.listener.Restore()
	if errors.Is(err, ErrInUse) {
		return err
	}
	for key, it := range p.items {
		if p.topic.unchanged(key, it.file) {
			continue
		}
		var fileErr error
		it.file, fileErr = p.topic.writeFile(key, it.value)
		p.items[key] = it
		err = errors.Join(err, fileErr)
	}
	return err
}

// Unpublish removes key. It is no error if there is none.
func (p *Publisher[T]) Unpublish(key string) error {
	if err := checkName("key", key); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fs.ErrClosed
	}
	socketErr := p.listener.Restore()
	if errors.Is(socketErr, ErrInUse) {
		return socketErr
	}
	fileErr := os.Remove(p.topic.file(key))
	if errors.Is(fileErr, fs.ErrNotExist) {
		fileErr = nil
	}
	if p.items[key].sent != nil {
		p.sendLocked(frame{verb: verbDelete, key: key})
	}
	delete(p.items, key)
	return errors.Join(socketErr, fileErr)
}

// Close removes the socket, and gives subscribers up to a second to take what
// is queued for them. The files stay, so closing withdraws nothing.
func (p *Publisher[T]) Close() error {
	p.mu.Lock()
	var err error
	if !p.closed {
		p.closed = true
		err = p.listener.Close()
		close(p.closing)
	}
	p.mu.Unlock()
	p.serving.Wait()
	return err
}

func (p *Publisher[T]) sendLocked(f frame) {
	for q := range p.queues {
		q.push(f, len(p.items))
	}
}

const fileSuffix = ".json"

func (t Topic) file(key string) string { return filepath.Join(t.dir(), key+fileSuffix) }

// writeFile replaces a key's file. If it cannot, it removes the old one, so that
// nobody takes that for the present value.
func (t Topic) writeFile(key string, data []byte) (fs.FileInfo, error) {
	info, err := t.replaceFile(key, data)
	if err == nil {
		return info, nil
	}
	if removeErr := os.Remove(t.file(key)); removeErr != nil {
		return nil, err
	}
	return t.replaceFile(key, data) // on a full disk, the old file's room may be enough
}

// replaceFile is atomic. It does not sync, since the root is meant to be empty
// after a boot. renameio cannot serve here: it adds up to 20 bytes to a file's
// name, for which the longest keys leave no room.
func (t Topic) replaceFile(key string, data []byte) (fs.FileInfo, error) {
	if err := os.MkdirAll(t.dir(), 0o700); err != nil {
		return nil, err
	}
	// With one name for all writes, what a crash leaves cannot pile up.
	temporary := filepath.Join(t.dir(), ".tmp")
	_ = os.Remove(temporary)
	defer func() { _ = os.Remove(temporary) }()
	if err := os.WriteFile(temporary, data, 0o600); err != nil {
		return nil, err
	}
	info, err := os.Lstat(temporary)
	if err != nil {
		return nil, err
	}
	if err := os.Rename(temporary, t.file(key)); err != nil {
		return nil, err
	}
	return info, nil
}

// unchanged reports whether a key's file is still the one that was written.
func (t Topic) unchanged(key string, written fs.FileInfo) bool {
	now, err := os.Lstat(t.file(key))
	return err == nil && written != nil && os.SameFile(now, written) &&
		now.Size() == written.Size() && now.ModTime().Equal(written.ModTime())
}

// load returns what an earlier publisher left, skipping what is not a value.
func (t Topic) load() map[string]item {
	items := map[string]item{}
	entries, _ := os.ReadDir(t.dir()) // Publish reports a folder that cannot be used
	for _, entry := range entries {
		key, ok := strings.CutSuffix(entry.Name(), fileSuffix)
		if !ok || checkName("key", key) != nil || !entry.Type().IsRegular() {
			continue
		}
		if data, info := readValue(t.file(key)); data != nil {
			items[key] = item{value: data, sent: data, file: info}
		}
	}
	return items
}

func readValue(path string) ([]byte, fs.FileInfo) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, nil
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > MaxValueSize {
		return nil, nil
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxValueSize))
	if err != nil || !json.Valid(data) {
		return nil, nil
	}
	return data, info
}
