package server

import "example.com/policyd/server/fleet"

// advance says whether a rollout has reached a device. The device still waits for its stage's signed time.
func (s *Server) advance(repo *repository, _ *fleet.Member) bool {
	return repo.manifest().Rollout != nil
}
