package pubsub

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/zedkube/zedkube/internal/unixsock"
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

// network keeps packets apart, so frames need no length or terminator.
const network = "unixpacket"

// maxPacket is the longest frame that EVE sends.
const maxPacket = 65534

// The first word of a frame. The second is always the topic.
const (
	verbRequest  = "request"
	verbHello    = "hello"
	verbUpdate   = "update"
	verbDelete   = "delete"
	verbComplete = "complete"
)

// frame is one packet. Only an update has a value, and only it and a delete a key.
type frame struct {
	verb, key string
	value     []byte
}

func (f frame) encode(topic string) []byte {
	packet := []byte(f.verb + " " + topic)
	if f.verb == verbHello {
		return append(packet, " false"...) // the values do not outlive a boot
	}
	if f.verb == verbUpdate || f.verb == verbDelete {
		packet = base64.StdEncoding.AppendEncode(append(packet, ' '), []byte(f.key))
	}
	if f.verb == verbUpdate {
		packet = base64.StdEncoding.AppendEncode(append(packet, ' '), f.value)
	}
	return packet
}

// parseFrame accepts any verb, so that a newer publisher can add some.
func parseFrame(topic string, packet []byte) (frame, error) {
	if len(packet) > maxPacket {
		return frame{}, fmt.Errorf("a packet is longer than %d bytes", maxPacket)
	}
	words := strings.SplitN(string(packet), " ", 5)
	if len(words) < 2 || words[1] != topic {
		return frame{}, fmt.Errorf("packet %.60q is not about %s", packet, topic)
	}
	verb, fields := words[0], words[2:]
	if verb != verbUpdate && verb != verbDelete {
		return frame{verb: verb}, nil
	}
	if (verb == verbUpdate && len(fields) != 2) || (verb == verbDelete && len(fields) != 1) {
		return frame{}, fmt.Errorf("packet %.60q has the wrong number of words", packet)
	}
	key, err := base64.StdEncoding.DecodeString(fields[0])
	var value []byte
	if err == nil && verb == verbUpdate {
		value, err = base64.StdEncoding.DecodeString(fields[1])
	}
	if err != nil {
		return frame{}, fmt.Errorf("packet %.60q is not in base64", packet)
	}
	return frame{verb: verb, key: string(key), value: value}, nil
}
