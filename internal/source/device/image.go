package device

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/device/evepb"
)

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
