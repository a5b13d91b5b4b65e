// Package trust decides whether an input on this host comes from a user who may ask for a drain.
package trust

import (
	"fmt"
	"os"
	"os/user"
	"strconv"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
)

// Users are those who are trusted besides root and the user of this process.
type Users []config.User

// Refusal is the error for an input that an untrusted user has made, or could have made.
type Refusal struct{ Cause, Remedy string }

func (r *Refusal) Error() string { return "is refused, since " + r.Cause }

// Problem is the warning about the refused input. It names no source, since a source with a
// problem keeps its earlier request, and that may have come from the same user.
func (r *Refusal) Problem(where string) model.Problem {
	return model.Problem{Where: plain.Line(where), Message: plain.Line(r.Error()), Remedy: plain.Line(r.Remedy)}
}

// CheckPeer returns a *Refusal unless the user at the other end of a connection is trusted.
func (u Users) CheckPeer(uid uint32) error { return u.check(uid, "it comes from") }

// check returns a *Refusal for an untrusted user, whose cause starts with relation.
func (u Users) check(uid uint32, relation string) error {
	if uid == 0 || uid == uint32(os.Geteuid()) {
		return nil
	}
	id := strconv.FormatUint(uint64(uid), 10)
	remedy := fmt.Sprintf("if that user may drain this node, add %s to trustedUsers", id)
	for _, named := range u {
		if number, ok := named.ID(); ok {
			if number == uid {
				return nil
			}
			continue
		}
		found, err := user.Lookup(string(named))
		if err != nil {
			remedy += fmt.Sprintf("; the agent knows no user %.40q", named)
		} else if found.Uid == id {
			return nil
		}
	}
	return &Refusal{Cause: relation + " the user " + id, Remedy: remedy}
}
