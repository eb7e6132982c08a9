#include "Barrel.h"
#include "Collisions.h"
#include "Hits.h"

#include <FTFP_BERT.hh>
#include <G4EmParameters.hh>
#include <G4HadronicParameters.hh>
#include <G4RunManager.hh>
#include <G4UserEventAction.hh>
#include <Randomize.hh>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>

#include <unistd.h>

namespace {

/// Gives heptare's stopwatch, if there is one, a mark on the descriptor that `variable` names.
void Mark(const std::string &variable)
{
   const char *descriptor = std::getenv(variable.c_str());
   if (descriptor && write(std::atoi(descriptor), "\n", 1) != 1)
      throw std::runtime_error("cannot write to " + variable);
}

/// From the end of the first event to the end of the last, a job does nothing that it does only once.
class EventMarks : public G4UserEventAction {
   void EndOfEventAction(const G4Event *) override { Mark("HEPTARE_EVENT_FD"); }
};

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
   run->SetUserAction(new EventMarks);
   run->Initialize();
   run->BeamOn(0); // builds the physics tables, which belong to initialisation
   Mark("HEPTARE_READY_FD");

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
