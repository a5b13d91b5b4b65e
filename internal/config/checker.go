package config

import (
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// checker holds one check for each kind of value, and keeps the first failure.
// An empty value passes unless the check says that it is required.
type checker struct {
	lines map[string]int
	dir   string // of the file
	err   error
}

// fail records a mistake on the key's line or, if the key was not given, on its section's.
func (c *checker) fail(key, format string, args ...any) {
	if c.err != nil {
		return
	}
	at := key
	for at != "" && c.lines[at] == 0 {
		at = at[:max(strings.LastIndexAny(at, ".["), 0)]
	}
	bad := &mistake{line: c.lines[at], key: key, cause: fmt.Errorf(format, args...)}
	if len(args) == 0 {
		bad.public = format
	}
	c.err = bad
}

func (c *checker) required(key, value string) {
	if strings.TrimSpace(value) == "" {
		c.fail(key, "needs a value")
	}
}

func (c *checker) unique(key, value string, seen map[string]string) {
	if other, ok := seen[value]; ok {
		c.fail(key, "%s is used by %s already", show(value), other)
	}
	seen[value] = key
}

func (c *checker) atLeast(key string, n, least Int) {
	if n < least {
		c.fail(key, "must be at least %d, not %d", least, n)
	}
}

func (c *checker) oneOf(key string, value *string, allowed ...string) {
	word := strings.ToLower(strings.TrimSpace(*value))
	if !slices.Contains(allowed, word) {
		c.fail(key, "%s is not one of %s", show(*value), strings.Join(allowed, ", "))
	}
	*value = word
}

// name applies one of Kubernetes' rules for names.
func (c *checker) name(key, value string, rule func(string) []string) {
	if problems := rule(value); value != "" && len(problems) > 0 {
		c.fail(key, "%s is not a valid name: %s", show(value), problems[0])
	}
}

func (c *checker) requiredName(key, value string, rule func(string) []string) {
	c.required(key, value)
	c.name(key, value, rule)
}

// path makes a path absolute and clean.
func (c *checker) path(key string, path *string) {
	switch {
	case strings.Contains(*path, "://"):
		c.fail(key, "expected a path, found a URL")
	case strings.HasPrefix(*path, "~"):
		c.fail(key, "~ is not expanded; write the whole path")
	case filepath.IsAbs(*path):
		*path = filepath.Clean(*path)
	case *path != "":
		*path = filepath.Join(c.dir, *path)
	}
}

func (c *checker) requiredPath(key string, path *string) {
	c.required(key, *path)
	c.path(key, path)
}

// watchedPath refuses what a watch would take for a pattern.
func (c *checker) watchedPath(key string, path *string) {
	c.path(key, path)
	if slices.Contains(strings.Split(*path, "/"), "*") {
		c.fail(key, "* is not expanded; write the whole path")
	}
}

// command checks an argument list. A program with no slash is left to $PATH.
func (c *checker) command(key string, args []string) {
	if len(args) == 0 {
		return
	}
	c.required(index(key, 0), args[0])
	first, rest, spaced := strings.Cut(args[0], " ")
	if spaced && (!strings.Contains(first, "/") || strings.HasPrefix(rest, "-")) {
		c.fail(key, "the program's name has a space in it; put a comma between arguments, as in [program, argument]")
	}
	if strings.Contains(args[0], "/") {
		c.path(key, &args[0])
	}
}

func (c *checker) selector(key, value string) {
	if _, err := labels.Parse(value); err != nil {
		c.fail(key, "%s is not a label selector, such as app=db: %.200v", show(value), err)
	}
}

func (c *checker) regexp(key, value string) {
	if _, err := regexp.Compile(value); err != nil {
		c.fail(key, "%.200v", err)
	}
}

// url never repeats the value, nor the parser's error, which quotes it.
func (c *checker) url(key, value string) *url.URL {
	u, err := url.Parse(value)
	if err != nil || u.Scheme == "" || !strings.Contains(value, "://") {
		c.fail(key, "not a URL of the form scheme://host/path, with special characters percent-encoded")
		return nil
	}
	return u
}

// httpURL returns the URL's scheme.
func (c *checker) httpURL(key, value string) string {
	if value == "" {
		return ""
	}
	u := c.url(key, value)
	if u == nil {
		return ""
	}
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		c.fail(key, "the URL must start with https:// or http://, and name a host")
	}
	return u.Scheme
}

// address returns the host of a TCP address.
func (c *checker) address(key, value string) string {
	host, port, err := net.SplitHostPort(value)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil && value != "" {
		c.fail(key, "%s is not a host and port, such as 127.0.0.1:8080", show(value))
	}
	return host
}

func (c *checker) loopback(key, value string) {
	if host := c.address(key, value); value != "" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		c.fail(key, "%s is not a loopback address, such as 127.0.0.1:8080; whoever reaches it can drain the node", show(value))
	}
}

var userName = regexp.MustCompile(`^[[:alpha:]_][[:word:].@-]*\$?$`)

func (c *checker) users(key string, users []User) {
	for i, u := range users {
		if _, numeric := u.ID(); !numeric && !userName.MatchString(string(u)) {
			c.fail(index(key, i), "%s is neither a user's name nor a numeric user ID", show(string(u)))
		}
	}
}
