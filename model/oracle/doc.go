// Package oracle has only tests. They send one conversation through Belay's adapters and through
// the vendors' SDKs, and compare the requests. It is a module of its own, so that building and
// testing Belay compiles no vendor SDK.
package oracle
