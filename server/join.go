package server

import (
	"errors"
	"net/http"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
)

// maxFactLength bounds a device's name or serial number.
const maxFactLength = 255

func init() {
	addRoutes(func(s *Server) []route {
		return []route{{"POST " + wire.JoinPath, "", s.join}, {"POST " + wire.ReturnPath, "", s.welcomeBack}}
	})
}

// join enrols the key that signed the request. Asking again returns the same receipt.
func (s *Server) join(w http.ResponseWriter, r *http.Request) error {
	proof, body, err := readSigned(w, r)
	if err != nil {
		return err
	}
	request, err := decode[wire.Join](body)
	if err != nil {
		return err
	}
	token, err := s.checkToken(r, request.Secret, api.Joiner)
	if err != nil {
		return err
	}
	if err := s.checkHolder(r, proof, request.Key, body); err != nil {
		return err
	}
	repo := s.repository.Load()
	if repo.roots.At(request.Root) == nil || max(len(request.Facts.Name), len(request.Facts.Serial)) > maxFactLength {
		return badRequest("the token names a trust root that this server lacks, or the device's name is too long")
	}

	receipt := attest.Receipt{
		Fleet: repo.roots.Latest().Fleet, Key: request.Key, Group: token.Group,
		Name: request.Facts.Name, Serial: request.Facts.Serial, Joined: time.Now().UTC().Truncate(time.Second),
	}
	envelope, err := receipt.Sign(repo.key)
	if err != nil {
		return err
	}
	if envelope, err = s.enrol(r, proof, envelope, token.ID); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wire.Joined{Receipt: envelope, Roots: repo.roots[request.Root-1:].Raw()})
}

// welcomeBack enrols a device on the receipt that an earlier server gave it.
func (s *Server) welcomeBack(w http.ResponseWriter, r *http.Request) error {
	proof, body, err := readSigned(w, r)
	if err != nil {
		return err
	}
	request, err := decode[wire.Return](body)
	if err != nil {
		return err
	}
	claimed, err := request.Receipt.Receipt()
	if err != nil {
		return badRequest("%w", err)
	}
	if err := s.checkHolder(r, proof, claimed.Key, body); err != nil {
		return err
	}
	if _, err := s.repository.Load().roots.VerifyReceipt(request.Receipt); err != nil {
		return problem.New(wire.CodeUnauthorized, "join again with a new token", "%w", err)
	}
	if _, err := s.enrol(r, proof, request.Receipt, ""); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// checkHolder confirms that a request comes from the holder of a key that is not on the roster yet.
func (s *Server) checkHolder(r *http.Request, proof *wire.Proof, public attest.PublicKey, body []byte) error {
	key, err := public.Parse()
	if err != nil || public.DeviceID() != proof.Device {
		return badRequest("the request does not carry the P-256 key that signed it")
	}
	return s.checkProof(r, proof, key, body)
}

// enrol adds a device to the roster, and returns the receipt that the roster has for it.
func (s *Server) enrol(r *http.Request, proof *wire.Proof, receipt attest.Envelope, tokenID string) (attest.Envelope, error) {
	err := s.store.Enrol(r.Context(), proof.Device, receipt, tokenID, time.Now())
	if errors.Is(err, store.ErrUsedUp) {
		return receipt, problem.New(wire.CodeUnauthorized, "ask an admin for a new token", "%w", err)
	} else if err != nil {
		return receipt, err
	}
	device, err := s.fleet.Get(r.Context(), proof.Device)
	if err != nil {
		return receipt, err
	}
	if err := s.checkStanding(device); err != nil {
		return receipt, err
	}
	row, err := s.store.Device(r.Context(), proof.Device)
	return row.Receipt, err
}
