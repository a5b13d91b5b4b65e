// Package control is the local channel between zedkube's commands and its agent.
// A client sends one line of JSON on a Unix socket, and reads lines in return.
package control

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/pkg/drainstatus"
)

// Source is the name under which requests on this channel are recorded.
const Source = model.CommandSource

var (
	// ErrNoAgent means that no agent is listening.
	ErrNoAgent = errors.New("the zedkube agent is not running")
	// ErrGone means that the agent ended before it had finished answering.
	ErrGone = errors.New("the zedkube agent has gone")
)

const (
	network = "unix"
	// An agent ignores fields that it does not know, so a call carries the oldest
	// version that has all of its fields. An older agent then refuses it.
	firstVersion      = 1
	withoutAPIVersion = 2
	ordersVersion     = 3 // updates, deadlines, maintenance and retirement
	imagesVersion     = 4
	retryVersion      = 5
	newestVersion     = retryVersion

	maxClients = 64
	maxDetail  = 1 << 10
	maxCall    = 16 << 10
	maxReply   = 16 << 20

	ioTimeout     = 10 * time.Second
	submitTimeout = 30 * time.Second
)

// Path is the agent's socket.
func Path(runDir string) string { return filepath.Join(runDir, drainstatus.Agent, "control.sock") }

type verb string

const (
	verbRequest  verb = "request"
	verbCancel   verb = "cancel"
	verbGiveBack verb = "giveBack"
	verbRetry    verb = "retry"
	verbStatus   verb = "status"
	verbFollow   verb = "follow"
)

// call holds all that a client may choose. The server fills in the rest.
type call struct {
	Version     int                   `json:"version"`
	Verb        verb                  `json:"verb"`
	Operation   drainstatus.Operation `json:"operation,omitempty"`
	Detail      string                `json:"detail,omitempty"`
	Overrides   model.Overrides       `json:"overrides,omitzero"`
	Purpose     model.Purpose         `json:"purpose,omitempty"`
	UpdateTo    string                `json:"updateTo,omitempty"`
	ImageURL    string                `json:"imageURL,omitempty"`
	ImageSHA256 string                `json:"imageSHA256,omitempty"`
	Deadline    time.Duration         `json:"deadline,omitempty"`
}

// request is what a call with verbRequest asks for, without who asks.
func (c call) request() model.Request {
	return model.Request{
		Operation: c.Operation, Overrides: c.Overrides, Purpose: c.Purpose, Deadline: c.Deadline,
		Version: c.UpdateTo, ImageURL: c.ImageURL, ImageSHA256: c.ImageSHA256,
	}
}

// neededVersion is the oldest version in which nothing of the call is lost.
func (c call) neededVersion() int {
	switch {
	case c.Verb == verbRetry:
		return retryVersion
	case c.ImageURL != "":
		return imagesVersion
	case c.Verb == verbGiveBack || c.Purpose != "" || c.UpdateTo != "" || c.Deadline != 0:
		return ordersVersion
	case c.Overrides.WithoutAPI:
		return withoutAPIVersion
	}
	return firstVersion
}

// reply is empty when a request or a cancellation has been recorded.
type reply struct {
	Error  string                   `json:"error,omitempty"`
	Denied bool                     `json:"denied,omitempty"`
	Status *drainstatus.DrainStatus `json:"status,omitempty"`
}

func writeLine[T call | reply](conn net.Conn, message T) error {
	_ = conn.SetWriteDeadline(time.Now().Add(ioTimeout))
	return json.NewEncoder(conn).Encode(message)
}

// reader reads one message from each line of a stream.
type reader[T call | reply] struct {
	lines *bufio.Scanner
	limit int
}

func newReader[T call | reply](conn net.Conn, limit int) reader[T] {
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, limit)
	// A last line without its end is a message that was cut off.
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) })
	return reader[T]{lines: lines, limit: limit}
}

// next returns io.EOF if the stream ends before the line does.
func (r reader[T]) next() (message T, err error) {
	if !r.lines.Scan() {
		if errors.Is(r.lines.Err(), bufio.ErrTooLong) {
			return message, fmt.Errorf("the message is longer than %d bytes", r.limit)
		}
		return message, cmp.Or(r.lines.Err(), io.EOF)
	}
	if err := json.Unmarshal(r.lines.Bytes(), &message); err != nil {
		return message, fmt.Errorf("the message is not understood: %w", err)
	}
	return message, nil
}
