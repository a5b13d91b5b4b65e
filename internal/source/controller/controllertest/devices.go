package controllertest

import (
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// The UUIDs of the content tree and the datastore in each config that has an image.
const (
	ContentTree = "c0a7e47e-0000-4000-8000-000000000001"
	datastore   = "da7a5707-0000-4000-8000-000000000002"
)

// Config is what the controller wants of a device.
type Config struct {
	Reboot, Shutdown, Retry int // counters
	Maintenance             bool
	Version                 string
	Activate                bool
	Image                   Image // the zero value names none
}

// Image is where a version can be downloaded.
type Image struct {
	URL    string // http or https
	SHA256 string
	Size   int64 // 0 if it is not given
}

// device is a serial that may register, and what has become of it.
type device struct {
	uuid  string
	cert  *x509.Certificate // nil until it has registered
	nonce bool              // an attestation has begun
	token string

	config    *Config // nil until one is stored
	version   string  // id.version
	epoch     int
	changedAt time.Time
	served    message // the last answer that held a config
	replay    message // if set, it answers each request for the config
	polls     int

	reports   []Report
	downloads []Download
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// Allow lets a device with that serial register. If one has, it is deleted first.
func (c *Controller) Allow(serial string) {
	defer c.lock()()
	c.devices[serial] = &device{uuid: newUUID()}
}

// Configure changes the config of an allowed serial. Until the first call it has none.
// Like eden, it counts id.version up itself.
func (c *Controller) Configure(serial string, change func(*Config)) {
	defer c.lock()()
	d := c.devices[serial]
	if d.config == nil {
		d.config = &Config{}
	}
	change(d.config)
	stored, _ := strconv.Atoi(d.version) // none counts as 0
	d.version = strconv.Itoa(stored + 1)
	d.changedAt = time.Now()
}

// OrderUpdate names the version that the device is to download and boot.
func (c *Controller) OrderUpdate(serial, version string, image Image) {
	c.Configure(serial, func(config *Config) {
		config.Version = version
		config.Activate = true
		config.Image = image
	})
}

// UUID returns the one that the serial has, or gets when it registers.
func (c *Controller) UUID(serial string) string {
	defer c.lock()()
	return c.devices[serial].uuid
}

// Polls counts the device's requests for its config that were in order.
func (c *Controller) Polls(serial string) int {
	defer c.lock()()
	return c.devices[serial].polls
}

// LastAnswer returns the last signed config that the device has been given.
func (c *Controller) LastAnswer(serial string) []byte {
	defer c.lock()()
	return slices.Clone(c.devices[serial].served)
}

// Replay gives the device that answer whenever it asks for its config. Nil ends that.
func (c *Controller) Replay(serial string, answer []byte) {
	defer c.lock()()
	c.devices[serial].replay = answer
}

// encodeConfig makes an EdgeDevConfig.
func (c *Controller) encodeConfig(d *device) message {
	want := *d.config
	counter := func(n int) message { return message{}.withNumber(2, uint64(n)) }
	m := message{}.withBytes(1, message{}.withText(1, d.uuid).withText(2, d.version))
	m = m.withBytes(9, counter(want.Reboot)).withBytes(34, counter(want.Shutdown)).withNumber(25, uint64(d.epoch))
	if want.Maintenance {
		m = m.withNumber(24, 1)
	}
	if c.dialect == Spec {
		m = m.withBytes(40, message{}.withNumber(1, uint64(d.changedAt.Unix())).withNumber(2, uint64(d.changedAt.Nanosecond())))
	}
	if want.Version == "" {
		return m
	}
	baseOS := message{}.withBytes(2, counter(want.Retry)).withText(4, want.Version)
	if want.Activate {
		baseOS = baseOS.withNumber(3, 1)
	}
	if want.Image.URL == "" {
		return m.withBytes(26, baseOS)
	}
	store, tree := encodeImage(want.Image)
	return m.withBytes(26, baseOS.withText(1, ContentTree)).withBytes(6, store).withBytes(20, tree)
}

func encodeImage(image Image) (store, tree message) {
	const rawFormat = 1
	u := must(url.Parse(image.URL))
	storeType := map[string]uint64{"http": 1, "https": 2}[u.Scheme]
	store = message{}.withText(100, datastore).withNumber(1, storeType).withText(2, u.Scheme+"://"+u.Host)
	tree = message{}.withText(1, ContentTree).withText(3, u.RequestURI()[1:]).withNumber(4, rawFormat)
	return store, tree.withText(5, image.SHA256).withNumber(6, uint64(image.Size)).withText(11, datastore)
}
