package device

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/device/evepb"
)

const (
	maxName = 256 // of a UUID
	// maxItem caps a config item, since EVE allows more hours than a Duration holds.
	maxItem = 10 * 365 * 24 * time.Hour
)

// convert checks the values of a config, whichever format it came in.
func convert(config *evepb.EdgeDevConfig) (model.Device, error) {
	baseOS := config.GetBaseos()
	version := strings.TrimSpace(baseOS.GetBaseOsVersion())
	err := cmp.Or(
		checkName("id.uuid", config.GetId().GetUuid()),
		checkVersion(version),
		checkCounter("reboot", config.Reboot),
		checkCounter("shutdown", config.Shutdown),
		checkCounter("baseos.retry_update", baseOS.GetRetryUpdate()),
	)
	if err != nil {
		return model.Device{}, err
	}
	stamp, err := timestamp(config.ConfigTimestamp)
	if err != nil {
		return model.Device{}, err
	}
	return model.Device{
		Known:       true,
		UUID:        strings.TrimSpace(config.GetId().GetUuid()),
		Timestamp:   stamp,
		Maintenance: config.MaintenanceMode,
		Reboot:      optionalCounter(config.Reboot),
		Shutdown:    optionalCounter(config.Shutdown),
		OSVersion:   version,
		Activate:    baseOS.GetActivate(),
		Retry:       uint32(baseOS.GetRetryUpdate().GetCounter()),
		Image:       baseOSImage(config),
		Items: model.ConfigItems{
			DrainTimeout: itemDuration(config, "kubernetes.drain.timeout", time.Hour),
			SkipAfter:    itemDuration(config, "drain.skip.k8sapinotreachable.timeout", time.Second),
		},
	}, nil
}

// isName says whether s is fit for a label, an environment variable and a log.
func isName(s string) bool {
	return len(s) <= maxName && !strings.ContainsFunc(s, unicode.IsControl)
}

func checkName(key, value string) error {
	if !isName(value) {
		return fmt.Errorf("%s is not one line of at most %d bytes", key, maxName)
	}
	return nil
}

func checkVersion(version string) error {
	if err := model.CheckVersion(version); version != "" && err != nil {
		return fmt.Errorf("baseos.base_os_version: %w", err)
	}
	return nil
}

func checkCounter(key string, command *evepb.DeviceOpsCmd) error {
	// Protobuf keeps a counter of the wrong type as an unknown field. It must not read as 0.
	wrongType := command != nil && command.Counter == nil && len(command.ProtoReflect().GetUnknown()) > 0
	if wrongType || command.GetCounter() > math.MaxUint32 {
		return fmt.Errorf("%s.counter must be a whole number from 0 to 4294967295", key)
	}
	return nil
}

func optionalCounter(command *evepb.DeviceOpsCmd) *uint32 {
	if command == nil {
		return nil
	}
	return new(uint32(command.GetCounter()))
}

// itemDuration returns the last good value of a config item, or 0. Like EVE, it ignores a bad one.
func itemDuration(config *evepb.EdgeDevConfig, key string, unit time.Duration) time.Duration {
	var value time.Duration
	for _, item := range config.ConfigItems {
		n, err := strconv.ParseUint(strings.TrimSpace(item.Value), 10, 32)
		if item.Key == key && err == nil && n > 0 {
			value = min(time.Duration(n), maxItem/unit) * unit
		}
	}
	return value
}

// timestamp returns the zero time for a timestamp that is absent or empty.
func timestamp(t *evepb.Timestamp) (time.Time, error) {
	const year10000 = 253402300800
	switch seconds, nanos := t.GetSeconds(), t.GetNanos(); {
	case seconds < 0 || seconds >= year10000 || nanos < 0 || nanos >= int64(time.Second):
		return time.Time{}, errors.New("config_timestamp is not between the years 1970 and 9999")
	case seconds == 0 && nanos == 0:
		return time.Time{}, nil
	default:
		return time.Unix(seconds, nanos).UTC(), nil
	}
}

// These keep an Image small enough for the record.
const (
	maxDatastores = 8
	maxURLLength  = 8 << 10
)

var sumSyntax = regexp.MustCompile(`^[0-9a-f]{64}$`)

// baseOSImage returns the image of the base OS. A fault becomes the image's Problem
// and no error, so that the config's other orders still count.
func baseOSImage(config *evepb.EdgeDevConfig) model.Image {
	id := strings.TrimSpace(config.GetBaseos().GetContentTreeUuid())
	if id == "" {
		return model.Image{}
	}
	if err := checkName("baseos.content_tree_uuid", id); err != nil {
		return model.Image{Problem: err.Error()}
	}
	image, err := treeImage(config, id)
	if err != nil {
		image.Problem = fmt.Sprintf("content tree %.40q: %v", id, err)
	}
	image.ID = id
	return image
}

func treeImage(config *evepb.EdgeDevConfig, id string) (model.Image, error) {
	i := slices.IndexFunc(config.ContentInfo, func(tree *evepb.ContentTree) bool { return sameID(tree.Uuid, id) })
	if i < 0 {
		return model.Image{}, errors.New("contentInfo has no valid entry with that uuid")
	}
	tree := config.ContentInfo[i]
	sum := strings.ToLower(strings.TrimSpace(tree.Sha256))
	if tree.Iformat == evepb.Format_CONTAINER {
		return model.Image{}, errors.New("it is a container image, and only single files are downloaded")
	}
	if !sumSyntax.MatchString(sum) {
		return model.Image{}, fmt.Errorf("its sha256, %.70q, is not 64 hexadecimal digits", sum)
	}
	urls, err := treeURLs(tree, config.Datastores)
	if err != nil {
		return model.Image{}, err
	}
	return model.Image{URLs: urls, SHA256: sum, MaxBytes: int64(min(tree.MaxSizeBytes, math.MaxInt64))}, nil
}

func sameID(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

// treeURLs returns the tree's address in each datastore that can be used. It fails if none can.
func treeURLs(tree *evepb.ContentTree, datastores []*evepb.Datastore) ([]string, error) {
	ids := tree.DsIdsList
	if len(ids) == 0 && tree.DsId != "" {
		ids = []string{tree.DsId}
	}
	if len(ids) == 0 {
		return nil, errors.New("it names no datastore")
	}
	var urls, faults []string
	for _, id := range ids[:min(len(ids), maxDatastores)] {
		address, err := fileURL(datastores, id, strings.TrimSpace(tree.Url))
		if err != nil {
			faults = append(faults, fmt.Sprintf("datastore %.40q: %v", id, err))
			continue
		}
		urls = append(urls, address)
	}
	if len(urls) == 0 {
		return nil, errors.New(strings.Join(faults, "; "))
	}
	return urls, nil
}

// fileURL joins a datastore's fqdn and dpath with the name of a file. Its errors quote none of them.
func fileURL(datastores []*evepb.Datastore, id, name string) (string, error) {
	i := slices.IndexFunc(datastores, func(store *evepb.Datastore) bool { return sameID(store.Id, id) })
	if i < 0 {
		return "", errors.New("datastores has no valid entry with that id")
	}
	store := datastores[i]
	schemes := map[evepb.DsType]string{evepb.DsType_DsHttp: "http", evepb.DsType_DsHttps: "https"}
	scheme, ok := schemes[store.DType]
	if !ok {
		return "", fmt.Errorf("its type is %s, and only DsHttp and DsHttps are supported", store.DType)
	}
	address := strings.TrimSpace(store.Fqdn)
	if !strings.Contains(address, "://") {
		address = scheme + "://" + address
	}
	if server, err := url.Parse(address); err != nil || server.Hostname() == "" {
		return "", errors.New("its fqdn is not a host, nor a URL with one")
	}
	for _, part := range []string{strings.TrimSpace(store.Dpath), name} {
		if part != "" {
			address = strings.TrimRight(address, "/") + "/" + strings.TrimLeft(part, "/")
		}
	}
	u, err := url.Parse(address)
	if err != nil {
		return "", errors.New("its fqdn and dpath, with the tree's URL, do not make a valid URL")
	}
	if u.User != nil {
		return "", errors.New("its fqdn has a user or a password; use its apiKey and password, or a credentialsFile in images.sources")
	}
	u.User, err = datastoreUser(store, u.Scheme)
	if err != nil {
		return "", err
	}
	if len(u.String()) > maxURLLength {
		return "", fmt.Errorf("the URL is longer than %d bytes", maxURLLength)
	}
	return u.String(), nil
}

// datastoreUser returns the user and password that a datastore asks for, or nil.
// Like EVE, it sends none over plain HTTP.
func datastoreUser(store *evepb.Datastore, scheme string) (*url.Userinfo, error) {
	if store.ApiKey == "" || store.Password == "" {
		return nil, nil
	}
	if !strings.EqualFold(strings.TrimSpace(store.ApiKey), "Basic") {
		return nil, errors.New(`its apiKey is not "Basic", which is the only authentication that is supported`)
	}
	if scheme != "https" {
		return nil, errors.New("it has a password, which is sent only over https://")
	}
	pair, err := base64.StdEncoding.DecodeString(strings.TrimSpace(store.Password))
	name, password, found := strings.Cut(string(pair), ":")
	if err != nil || !found {
		return nil, errors.New("its password is not the base64 form of user:password")
	}
	return url.UserPassword(name, password), nil
}
