package host

import (
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxStdout    = 64 << 10
	maxTailBytes = 1 << 10
	maxTailLines = 5
)

// output keeps a bounded part of what a command prints.
type output struct {
	stdout []byte

	mu   sync.Mutex // guards tail, to which both streams add
	tail []byte
}

func (o *output) addStdout(p []byte) {
	o.stdout = append(o.stdout, p[:min(len(p), maxStdout-len(o.stdout))]...)
	o.addTail(p)
}

func (o *output) addTail(p []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail = append(o.tail, p...)
	if extra := len(o.tail) - maxTailBytes; extra > 0 {
		o.tail = append(o.tail[:0], o.tail[extra:]...)
	}
}

func (o *output) lastLines() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	lines := strings.FieldsFunc(strings.ToValidUTF8(string(o.tail), "?"), func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.TrimSpace(strings.Join(lines[max(0, len(lines)-maxTailLines):], "\n"))
}

// capture reads one stream of a command. os/exec would either wait for a
// background child that holds the pipe, or close it and so kill that child on
// its next write; a delayed reboot is such a child.
type capture struct {
	reader, writer *os.File
	add            func([]byte)
	done           chan struct{} // closed after the last call of add
}

func newCapture(add func([]byte)) (*capture, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &capture{reader: reader, writer: writer, add: add, done: make(chan struct{})}
	go c.read()
	return c, nil
}

func (c *capture) Write(p []byte) (int, error) {
	c.add(p)
	return len(p), nil
}

func (c *capture) read() {
	if _, err := io.Copy(c, c.reader); err != nil { // interrupted by finish
		_ = c.reader.SetReadDeadline(time.Time{})
		_, _ = io.CopyN(c, c.reader, int64(c.unread()))
	}
	close(c.done)
	_, _ = io.Copy(io.Discard, c.reader)
	_ = c.reader.Close()
}

// unread is the number of bytes in the pipe.
func (c *capture) unread() (n int) {
	if raw, err := c.reader.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return n
}

// finish returns once everything written so far has been added.
func (c *capture) finish() {
	// While our end is open the reader sees no end of file, so it is the
	// deadline that stops it, and it clears the deadline before it reads on.
	_ = c.reader.SetReadDeadline(time.Unix(1, 0))
	<-c.done
	_ = c.writer.Close()
}
