// Package model holds the types that the other packages share: the facts about
// the cluster and the host, requests, steps and the record. It decides nothing.
package model
