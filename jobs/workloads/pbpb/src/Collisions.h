#pragma once

#include <G4VUserPrimaryGeneratorAction.hh>
#include <Pythia8/Pythia.h>

/// Hands the final particles of one Pythia collision to Geant4 as an event's primaries.
class Collisions : public G4VUserPrimaryGeneratorAction {
public:
   /// With `maxPrimaries` above 0, only that many particles of an event are transported.
   Collisions(int seed, int maxPrimaries);

   void GeneratePrimaries(G4Event *event) override;

private:
   Pythia8::Pythia fPythia{"", false};
   int fMaxPrimaries;
};
