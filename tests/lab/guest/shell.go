package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Result is how a script has ended.
type Result struct {
	Output string // both streams, without the white space around them
	Code   int
}

// Try runs a bash script as root, inside the guest.
func (n *Node) Try(t *testing.T, script string) Result {
	t.Helper()
	result, err := n.exec(patience(), script, nil)
	require.NoError(t, err, "%s: %s", n.Name, script)
	return result
}

// Run is Try for a script of which every command must succeed.
func (n *Node) Run(t *testing.T, script string) string {
	t.Helper()
	result := n.Try(t, "set -e\n"+script)
	require.Zero(t, result.Code, "%s: %s\n%s", n.Name, script, result.Output)
	return result.Output
}

// Succeeds reports whether the guest answers, and the script exits with 0.
func (n *Node) Succeeds(script string) bool {
	result, err := n.exec(time.Minute, script, nil)
	return err == nil && result.Code == 0
}

// Launch sends a script that may take the guest down before it can answer.
func (n *Node) Launch(script string) { _, _ = n.exec(10*time.Second, script, nil) }

// Upload copies a file of this machine into the guest.
func (n *Node) Upload(t *testing.T, from, to string) {
	t.Helper()
	n.feed(t, "install -D -m 644 <(cat) "+to, from)
}

// WriteFile replaces a file in the guest, and creates its folder. A text that begins with #! is made executable.
func (n *Node) WriteFile(t *testing.T, path, text string) {
	t.Helper()
	mode := "644"
	if strings.HasPrefix(text, "#!") {
		mode = "755"
	}
	n.pipe(t, fmt.Sprintf("install -D -m %[1]s <(cat) %[2]s.new && mv %[2]s.new %[2]s && sync %[2]s", mode, path), strings.NewReader(text))
}

// feed runs a script on a file of this machine.
func (n *Node) feed(t *testing.T, script, path string) {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	n.pipe(t, script, file)
}

func (n *Node) pipe(t *testing.T, script string, input io.Reader) {
	t.Helper()
	result, err := n.exec(patience(), script, input)
	require.NoError(t, err, "%s: %s", n.Name, script)
	require.Zero(t, result.Code, "%s: %s\n%s", n.Name, script, result.Output)
}

// exec talks to overlay/usr/local/lib/lab/shell. ssh would cost an emulated guest a second for each call.
func (n *Node) exec(limit time.Duration, script string, input io.Reader) (Result, error) {
	conn, err := net.DialTimeout("tcp", n.IP()+":2222", 3*time.Second)
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = conn.Close() }()
	request := io.Reader(strings.NewReader(script + "\x00"))
	if input != nil {
		request = io.MultiReader(request, input)
	}
	deadlineErr := conn.SetDeadline(time.Now().Add(limit))
	_, sendErr := io.Copy(conn, request)
	closeErr := conn.(*net.TCPConn).CloseWrite()
	answer, readErr := io.ReadAll(conn)
	printed, code, ended := strings.Cut(string(answer), "\x00")
	if !ended {
		return Result{}, errors.Join(errors.New("the script has not ended"), deadlineErr, sendErr, closeErr, readErr)
	}
	result := Result{Output: strings.TrimSpace(printed)}
	result.Code, err = strconv.Atoi(code)
	return result, err
}
