package pubsub

import (
	"encoding/base64"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zedkube/zedkube/internal/unixsock"
)

const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newTopic is always longer than a socket address.
func newTopic(t *testing.T) Topic {
	return Topic{Root: filepath.Join(t.TempDir(), strings.Repeat("r", 110)), Agent: "a", Name: "T"}
}

func publisher[T any](t *testing.T, topic Topic) *Publisher[T] {
	p, err := NewPublisher[T](topic)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

// wire is one end of a connection, in raw packets.
type wire struct {
	t *testing.T
	net.Conn
}

func dial(t *testing.T, topic Topic, request string) wire {
	conn, err := unixsock.Dial(t.Context(), "unixpacket", topic.socket())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	w := wire{t, conn}
	w.send(request)
	return w
}

func (w wire) send(packets ...string) {
	for _, packet := range packets {
		_, err := w.Write([]byte(packet))
		require.NoError(w.t, err)
	}
}

func (w wire) next() string {
	packet := make([]byte, 1<<17)
	n, err := w.Read(packet)
	require.NoError(w.t, err)
	return string(packet[:n])
}

func (w wire) expect(packets ...string) {
	w.t.Helper()
	for _, packet := range packets {
		require.Equal(w.t, packet, w.next())
	}
}

func update(value string) string {
	return "update T aw== " + base64.StdEncoding.EncodeToString([]byte(value))
}

func content(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestPublisherSpeaksEVEsBytes(t *testing.T) {
	type status struct{ Status, RequestedBy int }
	topic := Topic{Root: t.TempDir(), Agent: "zedkube", Name: "NodeDrainStatus"}
	file := filepath.Join(topic.Root, "zedkube/NodeDrainStatus/global.json")
	p := publisher[status](t, topic)
	require.NoError(t, p.Publish("global", status{9, 2}))
	assert.JSONEq(t, `{"Status":9,"RequestedBy":2}`, content(t, file))
	for _, path := range []string{file, filepath.Join(topic.Root, "zedkube/NodeDrainStatus.sock")} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, fs.FileMode(0o600), info.Mode().Perm())
	}

	w := dial(t, topic, "request NodeDrainStatus")
	w.expect("hello NodeDrainStatus false",
		"update NodeDrainStatus Z2xvYmFs eyJTdGF0dXMiOjksIlJlcXVlc3RlZEJ5IjoyfQ==", "complete NodeDrainStatus")
	require.NoError(t, p.Unpublish("global"))
	require.NoError(t, p.Unpublish("global"))
	w.expect("delete NodeDrainStatus Z2xvYmFs")
	assert.NoFileExists(t, file)

	_, err := dial(t, topic, "request Other").Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}

func TestAnEqualValueWritesAndSendsNothing(t *testing.T) {
	topic := newTopic(t)
	p := publisher[int](t, topic)
	require.NoError(t, p.Publish("k", 1))
	w := dial(t, topic, "request T")
	w.expect("hello T false", update("1"), "complete T")
	before, err := os.Stat(topic.file("k"))
	require.NoError(t, err)
	require.NoError(t, p.Publish("k", 1))
	after, err := os.Stat(topic.file("k"))
	require.NoError(t, err)
	assert.True(t, os.SameFile(before, after))
	require.NoError(t, p.Publish("k", 2))
	w.expect(update("2"))
}

func TestADeletedFolderIsMadeAgain(t *testing.T) {
	topic := newTopic(t)
	p := publisher[int](t, topic)
	require.NoError(t, p.Publish("k", 1))
	require.NoError(t, os.RemoveAll(topic.Root))
	require.NoError(t, p.Publish("k", 1))
	assert.Equal(t, "1", content(t, topic.file("k")))
	dial(t, topic, "request T").expect("hello T false", update("1"))
}

func TestAnUnwritableFileStillReachesTheSocket(t *testing.T) {
	topic := newTopic(t)
	p := publisher[int](t, topic)
	require.NoError(t, os.WriteFile(topic.dir(), nil, 0o600))
	require.ErrorContains(t, p.Publish("k", 1), "not a directory")
	dial(t, topic, "request T").expect("hello T false", update("1"))
	require.NoError(t, os.Remove(topic.dir()))
	require.NoError(t, p.Publish("k", 1))
	assert.Equal(t, "1", content(t, topic.file("k")))
}

func TestAValueThatCannotBeWrittenLeavesNoOlderOne(t *testing.T) {
	topic := newTopic(t)
	p := publisher[string](t, topic)
	require.NoError(t, p.Publish("k", "old"))
	w := dial(t, topic, "request T")
	w.expect("hello T false", update(`"old"`), "complete T")

	// A folder that is not empty takes the place of the temporary file.
	obstacle := filepath.Join(topic.dir(), ".tmp")
	require.NoError(t, os.MkdirAll(filepath.Join(obstacle, "x"), 0o700))
	require.Error(t, p.Publish("k", "new"))
	assert.NoFileExists(t, topic.file("k"))
	w.expect(update(`"new"`))
	require.Error(t, p.Repair())

	require.NoError(t, os.RemoveAll(obstacle))
	require.NoError(t, os.WriteFile(obstacle, []byte("left by a crash"), 0o644))
	require.NoError(t, p.Repair())
	assert.Equal(t, `"new"`, content(t, topic.file("k")))
	assert.NoFileExists(t, obstacle)
}

func TestRepairBringsBackEveryKeyAndTheSocket(t *testing.T) {
	topic := newTopic(t)
	p := publisher[int](t, topic)
	require.NoError(t, p.Publish("k", 1))
	require.NoError(t, p.Publish("l", 2))
	require.NoError(t, os.RemoveAll(topic.Root))
	require.NoError(t, p.Repair())
	assert.Equal(t, "12", content(t, topic.file("k"))+content(t, topic.file("l")))
	dial(t, topic, "request T").expect("hello T false", update("1"))
}

func TestALivePublisherStaysAndAStaleOneIsReplaced(t *testing.T) {
	topic := newTopic(t)
	first := publisher[int](t, topic)
	require.NoError(t, first.Publish("k", 1))
	_, err := NewPublisher[int](topic)
	require.ErrorIs(t, err, ErrInUse)
	assert.Equal(t, "1", content(t, topic.file("k")))
	dial(t, topic, "request T").expect("hello T false", update("1"))

	// Leave what a crash leaves.
	require.NoError(t, os.Rename(topic.socket(), topic.socket()+"~"))
	require.NoError(t, first.Close())
	require.NoError(t, os.Rename(topic.socket()+"~", topic.socket()))
	require.NoError(t, os.WriteFile(topic.file("half"), []byte("{"), 0o600))
	require.ErrorIs(t, first.Publish("k", 2), fs.ErrClosed)

	publisher[int](t, topic)
	dial(t, topic, "request T").expect("hello T false", update("1"), "complete T")
}

func TestEveryValueArrivesInOrderEvenAtClose(t *testing.T) {
	topic := newTopic(t)
	p := publisher[int](t, topic)
	w := dial(t, topic, "request T")
	w.expect("hello T false", "complete T")
	for i := range maxBacklog {
		require.NoError(t, p.Publish("k", i))
	}
	for i := range maxBacklog {
		w.expect(update(strconv.Itoa(i)))
	}
	require.NoError(t, p.Unpublish("k"))
	require.NoError(t, p.Close())
	w.expect("delete T aw==")
}

func TestAStalledSubscriberBlocksNothingAndGetsTheNewest(t *testing.T) {
	topic := newTopic(t)
	p := publisher[[2]string](t, topic)
	w, never := dial(t, topic, "request T"), dial(t, topic, "request T")
	w.expect("hello T false", "complete T")
	never.expect("hello T false", "complete T")
	const total = 3 * maxBacklog
	pad := strings.Repeat("x", 20_000)
	packet := func(i int) string { return update(`["` + strconv.Itoa(i) + `","` + pad + `"]`) }
	for i := range total {
		require.NoError(t, p.Publish("k", [2]string{strconv.Itoa(i), pad}))
	}
	early := 0
	for w.next() != packet(total-maxBacklog) {
		early++
	}
	assert.Less(t, early, total-maxBacklog, "the backlog is bounded")
	for i := total - maxBacklog + 1; i < total; i++ {
		w.expect(packet(i))
	}
}

func TestAQueueOfDeletionsIsBounded(t *testing.T) {
	hungUp := false
	q := queue{ready: make(chan struct{}, 1), hangUp: func() { hungUp = true }}
	for i := range 2 * maxBacklog {
		q.push(frame{verb: verbDelete, key: strconv.Itoa(i)}, 0)
		require.LessOrEqual(t, len(q.frames), maxBacklog+1)
	}
	assert.True(t, hungUp)
}

func TestTheLargestValueFitsAndALargerGoesToTheFile(t *testing.T) {
	topic, key := newTopic(t), strings.Repeat("k", maxName)
	topic.Name = strings.Repeat("T", maxName)
	p := publisher[string](t, topic)
	largest := strings.Repeat("x", MaxValueSize-len(`""`))
	require.NoError(t, p.Publish(key, largest))
	require.ErrorIs(t, p.Publish(key, largest+"y"), ErrTooLarge)
	assert.Len(t, content(t, topic.file(key)), MaxValueSize+1)

	w := dial(t, topic, "request "+topic.Name)
	w.expect("hello " + topic.Name + " false")
	f, err := parseFrame(topic.Name, []byte(w.next()))
	require.NoError(t, err)
	assert.Len(t, f.value, MaxValueSize)
}

func TestNamesStayInTheirFolder(t *testing.T) {
	topic := newTopic(t)
	p := publisher[int](t, topic)
	for _, name := range []string{"", "..", "../x", strings.Repeat("k", maxName+1)} {
		assert.ErrorContains(t, p.Publish(name, 1), "must be a file name")
		assert.ErrorContains(t, p.Unpublish(name), "must be a file name")
		_, err := NewPublisher[int](Topic{Root: topic.Root, Agent: name, Name: "T"})
		assert.ErrorContains(t, err, "must be a file name")
	}
	assert.ErrorContains(t, Subscribe[int](t.Context(), Topic{Root: "r", Agent: "a", Name: "T U"}, nil), "has a space")
}
