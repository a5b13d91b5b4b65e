package model

import (
	"fmt"
	"slices"
	"strings"
)

// Summed returns the status with the State and the Message that its entries come to.
func (s OrderStatus) Summed() OrderStatus {
	if len(s.Entries) == 0 {
		return s
	}
	// The first of these states that some node is in is the Order's. It has ended only when all nodes have.
	precedence := []OrderState{
		OrderHalted, OrderRunning, OrderWaiting, OrderSuspended, OrderPending, OrderDrained,
		OrderFailed, OrderCancelled, OrderDropped, OrderSucceeded,
	}
	var counts []string
	s.State = OrderRunning // if only a newer agent knows the states
	for _, state := range precedence {
		count := s.count(state)
		if count == 0 {
			continue
		}
		if len(counts) == 0 {
			s.State = state
		}
		counts = append(counts, fmt.Sprintf("%d %s", count, strings.ToLower(string(state))))
	}
	if s.State.Ended() && slices.ContainsFunc(s.Entries, func(e OrderEntry) bool { return !e.State.Ended() }) {
		s.State = OrderRunning
	}
	s.Message = strings.Join(counts, ", ")
	if news := s.mainEntry(); news.Message != "" {
		s.Message += "; " + news.Node + ": " + news.Message
	}
	return s
}

func (s OrderStatus) count(state OrderState) (n int) {
	for _, entry := range s.Entries {
		if entry.State == state {
			n++
		}
	}
	return n
}

// mainEntry is the one that a person should read first.
func (s OrderStatus) mainEntry() OrderEntry {
	for _, matters := range []func(OrderEntry) bool{
		func(e OrderEntry) bool { return e.State == OrderFailed },
		func(e OrderEntry) bool { return e.NeedsPerson },
		func(e OrderEntry) bool { return e.State == s.State },
	} {
		if i := slices.IndexFunc(s.Entries, matters); i >= 0 {
			return s.Entries[i]
		}
	}
	return OrderEntry{}
}
