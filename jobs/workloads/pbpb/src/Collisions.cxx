#include "Collisions.h"

#include <G4Event.hh>
#include <G4ParticleTable.hh>
#include <G4SystemOfUnits.hh>

#include <cmath>
#include <stdexcept>

namespace {

constexpr double kMaxEta = 1.0;  // particles further forward miss the barrel
constexpr int kMaxAttempts = 10; // Pythia gives up on a collision now and then

} // namespace

Collisions::Collisions(int seed, int maxPrimaries) : fMaxPrimaries(maxPrimaries)
{
   if (!fPythia.readFile("pbpb.cmnd") || !fPythia.readString("Random:setSeed = on") ||
       !fPythia.readString("Random:seed = " + std::to_string(seed)) || !fPythia.init())
      throw std::runtime_error("Pythia cannot start from pbpb.cmnd and the *.mpi tables");
}

void Collisions::GeneratePrimaries(G4Event *event)
{
   for (int attempt = 1; !fPythia.next(); ++attempt)
      if (attempt == kMaxAttempts)
         throw std::runtime_error("Pythia cannot generate a collision");

   int primaries = 0;
   for (const Pythia8::Particle &particle : fPythia.event) {
      if (!particle.isFinal() || std::abs(particle.eta()) > kMaxEta)
         continue;
      auto *definition = G4ParticleTable::GetParticleTable()->FindParticle(particle.id());
      if (!definition)
         continue;
      auto *vertex = new G4PrimaryVertex(particle.xProd() * mm, particle.yProd() * mm, particle.zProd() * mm, 0);
      vertex->SetPrimary(
         new G4PrimaryParticle(definition, particle.px() * GeV, particle.py() * GeV, particle.pz() * GeV));
      event->AddPrimaryVertex(vertex);
      if (++primaries == fMaxPrimaries)
         break;
   }
   G4cout << "event " << event->GetEventID() << ": " << primaries << " primaries" << G4endl;
}
