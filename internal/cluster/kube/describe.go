package kube

import "fmt"

// Describe names the credentials and the server that were last used, for an error message.
// It is empty if none could be loaded.
func (c *Connection) Describe() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.loaded.source {
	case "":
		return ""
	case inCluster:
		return fmt.Sprintf("%s, server %s", inCluster, c.loaded.server.Redacted())
	}
	return fmt.Sprintf("kubeconfig %s, context %q, server %s", c.loaded.source, c.loaded.context, c.loaded.server.Redacted())
}
