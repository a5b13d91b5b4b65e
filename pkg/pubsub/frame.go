package pubsub

import (
	"encoding/base64"
	"fmt"
	"strings"
)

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
