#include "Barrel.h"
#include "Collisions.h"
#include "Hits.h"

#include <FTFP_BERT.hh>
#include <G4EmParameters.hh>
#include <G4HadronicParameters.hh>
#include <G4RunManager.hh>
#include <Randomize.hh>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include <unistd.h>

namespace {

/// Tells heptare's stopwatch, if there is one, that initialisation is over.
void MarkReady()
{
   const char *descriptor = std::getenv("HEPTARE_READY_FD");
   if (descriptor && write(std::atoi(descriptor), "\n", 1) != 1)
      throw std::runtime_error("cannot write to HEPTARE_READY_FD");
}

void Simulate(int events, int maxPrimaries, int seed)
{
   G4Random::setTheSeed(seed);
   // The run manager owns all that it is given. It lives until the process ends, as in AliRoot.
   auto *run = new G4RunManager;
   auto *hits = new Hits("hits.root");
   run->SetUserInitialization(new Barrel(hits));
   run->SetUserInitialization(new FTFP_BERT(0));
   G4EmParameters::Instance()->SetVerbose(0);
   G4HadronicParameters::Instance()->SetVerboseLevel(0);
   run->SetUserAction(new Collisions(seed, maxPrimaries));
   run->Initialize();
   run->BeamOn(0); // builds the physics tables, which belong to initialisation
   MarkReady();

   run->BeamOn(events);
   if (!hits->Close())
      throw std::runtime_error("cannot write hits.root");
   std::cout << hits->Count() << " hits, checksum " << hits->Checksum() << std::endl;
   if (!(std::ofstream("checksum.txt") << hits->Checksum() << std::endl))
      throw std::runtime_error("cannot write checksum.txt");
}

} // namespace

/// What sim.C calls. Returns the job's exit status.
extern "C" int pbpb_simulate(int events, int maxPrimaries, int seed)
{
   try {
      Simulate(events, maxPrimaries, seed);
      return 0;
   } catch (const std::exception &error) {
      std::cerr << "pbpb: " << error.what() << std::endl;
      return 1;
   }
}
