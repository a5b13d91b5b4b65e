package config

import (
	"regexp"
	"strconv"
)

// User is a user of the host, by name or by numeric ID. A name is looked up only when
// it is needed, since the machine that checks a file need not have that user.
type User string

// ID returns the user's ID, if it is written as one.
func (u User) ID() (id uint32, ok bool) {
	n, err := strconv.ParseUint(string(u), 10, 32)
	return uint32(n), err == nil
}

var userName = regexp.MustCompile(`^[[:alpha:]_][[:word:].@-]*\$?$`)

func (c *checker) users(key string, users []User) {
	for i, u := range users {
		if _, numeric := u.ID(); !numeric && !userName.MatchString(string(u)) {
			c.fail(index(key, i), "%s is neither a user's name nor a numeric user ID", show(string(u)))
		}
	}
}
