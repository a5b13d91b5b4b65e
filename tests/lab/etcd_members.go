package lab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/tests/lab/internal/proc"
	"github.com/zedkube/zedkube/tests/lab/internal/programs"
)

// EtcdCluster is a real etcd with a member for each name. It is apart from the one that holds the lab's API,
// so that a test can take its majority away.
type EtcdCluster struct {
	clientURLs map[string]string
	processes  map[string]*proc.Process
}

// StartEtcdCluster returns once the cluster takes writes.
func (l *Lab) StartEtcdCluster(names ...string) *EtcdCluster {
	c := &EtcdCluster{clientURLs: map[string]string{}, processes: map[string]*proc.Process{}}
	ip := randomLoopback()
	ports := l.freePorts(ip, 2*len(names))
	peerURLs := map[string]string{}
	var initial []string
	for i, name := range names {
		c.clientURLs[name] = fmt.Sprintf("http://%s:%d", ip, ports[2*i])
		peerURLs[name] = fmt.Sprintf("http://%s:%d", ip, ports[2*i+1])
		initial = append(initial, name+"="+peerURLs[name])
	}
	for _, name := range names {
		c.processes[name] = l.daemon(programs.Etcd, "--name="+name, "--data-dir="+filepath.Join(l.Dir, "etcd-"+name), "--unsafe-no-fsync",
			"--listen-client-urls="+c.clientURLs[name], "--advertise-client-urls="+c.clientURLs[name], "--listen-peer-urls="+peerURLs[name],
			"--initial-advertise-peer-urls="+peerURLs[name], "--initial-cluster="+strings.Join(initial, ","))
	}
	l.Await("the members of etcd have a leader", func() bool { return c.TakesWrites(names[0]) })
	return c
}

// TakesWrites reports whether a write through that member succeeds, which takes a majority.
func (c *EtcdCluster) TakesWrites(via string) bool {
	_, ok := c.call(via, "kv/put", `{"key": "YQ=="}`)
	return ok
}

// Remove asks the member via to remove the named one, and reports whether that is no longer listed.
func (c *EtcdCluster) Remove(via, name string) bool {
	members, ok := c.call(via, "cluster/member/list", "{}")
	i := slices.IndexFunc(members, func(m etcdMember) bool { return m.Name == name })
	if i >= 0 {
		_, ok = c.call(via, "cluster/member/remove", fmt.Sprintf(`{"ID": %q}`, members[i].ID))
	}
	return ok
}

// Stop ends the member's process.
func (c *EtcdCluster) Stop(name string) { c.processes[name].Kill() }

type etcdMember struct{ ID, Name string }

// call uses etcd's JSON gateway, and returns the members that the reply lists.
func (c *EtcdCluster) call(via, method, request string) (members []etcdMember, ok bool) {
	client := http.Client{Timeout: 3 * time.Second}
	response, err := client.Post(c.clientURLs[via]+"/v3/"+method, "application/json", strings.NewReader(request))
	if err != nil {
		return nil, false
	}
	defer func() { _ = response.Body.Close() }()
	var reply struct{ Members []etcdMember }
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply.Members, err == nil && response.StatusCode == http.StatusOK
}
