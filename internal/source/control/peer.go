package control

import (
	"os/user"
	"strconv"
)

// admits backs up the socket's mode, which an administrator may have widened.
func admits(peer, own int) bool { return peer == 0 || peer == own }

func userName(uid int) string {
	id := strconv.Itoa(uid)
	if u, err := user.LookupId(id); err == nil {
		return u.Username
	}
	return "user " + id
}
