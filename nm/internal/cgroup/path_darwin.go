package cgroup

import (
	"context"
	"errors"
)

var errNoCgroups = errors.New("macOS has no cgroups")

// Parent fails on macOS.
func Parent(string) (Path, error) { return nil, errNoCgroups }

// CeilingOf finds no bound on macOS.
func CeilingOf(string) Ceiling { return Ceiling{} }

// MakeTree fails on macOS.
func (Path) MakeTree() error { return errNoCgroups }

// RemoveTree fails on macOS.
func (Path) RemoveTree(context.Context) error { return errNoCgroups }

// Children fails on macOS.
func (Path) Children() ([]string, error) { return nil, errNoCgroups }

// Create fails on macOS.
func (Path) Create(Limits) (Group, error) { return nil, errNoCgroups }

// Open fails on macOS.
func (Path) Open() (Group, error) { return nil, errNoCgroups }

// Entrances finds none on macOS.
func (Path) Entrances() []string { return nil }

// Destroy fails on macOS.
func (Path) Destroy(context.Context) error { return errNoCgroups }
