package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
)

// maxReason is the agent's limit too.
const maxReason = 1 << 10

// withAuthor puts who asks before the reason, as the agent does for a command on its own node.
func withAuthor(reason string) string {
	name := "an unknown user"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	text := fmt.Sprintf("by %s on %s", name, cmp.Or(host, "an unknown host"))
	if reason == "" {
		return text
	}
	return text + ": " + reason
}

func checkReason(reason string) error {
	if len(reason) > maxReason {
		return UsageError(fmt.Sprintf("the reason has %d bytes; the limit is %d", len(reason), maxReason))
	}
	return nil
}
