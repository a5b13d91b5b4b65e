// Package pubsub publishes and subscribes to typed values between the processes
// of one host, in the formats of EVE's pubsub.
//
// A topic is a set of keyed JSON values with one publisher. Each value is a file,
// <Root>/<Agent>/<Name>/<key>.json, for people and scripts. Subscribers get the
// same values from the socket <Root>/<Agent>/<Name>.sock. Both admit only root
// and the publisher's user. The package needs Linux.
package pubsub

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/zedkube/zedkube/internal/host/unixsock"
)

// MaxValueSize is the most bytes of JSON that the socket carries as one value.
// In base64, with the longest topic and key, it fits EVE's packet.
const MaxValueSize = 48_000

// maxName bounds each part of a topic, and a key. EVE reads a request of under
// 256 bytes, and a file name has at most 255.
const maxName = 240

var (
	// ErrInUse means that a running process already publishes the topic.
	ErrInUse = unixsock.ErrInUse
	// ErrTooLarge means that a value exceeds MaxValueSize, so only its file has it.
	ErrTooLarge = errors.New("too large for the socket")
)

// Topic says where values are published.
type Topic struct {
	Root  string // "/run" on EVE
	Agent string // who publishes
	Name  string // on EVE, the name of the value's Go type
}

func (t Topic) dir() string    { return filepath.Join(t.Root, t.Agent, t.Name) }
func (t Topic) socket() string { return t.dir() + ".sock" }

func (t Topic) check() error {
	if t.Root == "" {
		return errors.New("the topic has no root folder")
	}
	if strings.Contains(t.Name, " ") {
		return fmt.Errorf("topic %q has a space, which the socket cannot carry", t.Name)
	}
	return errors.Join(checkName("agent", t.Agent), checkName("topic", t.Name))
}

func checkName(what, name string) error {
	if name == "" || name == "." || name == ".." || len(name) > maxName || strings.ContainsAny(name, "/\x00") {
		return fmt.Errorf("%s %.60q must be a file name of 1 to %d bytes", what, name, maxName)
	}
	return nil
}
