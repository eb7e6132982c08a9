// Pb-Pb collisions in an ALICE-like barrel. Run it as: root -l -b -q sim.C
//
//   PBPB_LIBRARY    libpbpb.so, which `heptare setup` builds from src/
//   PBPB_EVENTS     how many collisions (default 1)
//   PBPB_PRIMARIES  transport at most this many particles of each (default 0: all)
//   PBPB_SEED       seeds Pythia and Geant4 (default 2)
//
// It reads pbpb.cmnd and the *.mpi tables from the working folder, and writes hits.root and
// checksum.txt there.

int setting(const char *name, int fallback)
{
   const char *text = gSystem->Getenv(name);
   return text ? atoi(text) : fallback;
}

void sim()
{
   const char *library = gSystem->Getenv("PBPB_LIBRARY");
   if (!library || gSystem->Load(library) < 0) {
      Error("sim", "set PBPB_LIBRARY to the libpbpb.so that `heptare setup` built");
      gSystem->Exit(1);
   }
   auto simulate = (int (*)(int, int, int))gSystem->DynFindSymbol(library, "pbpb_simulate");
   gSystem->Exit(
      simulate(setting("PBPB_EVENTS", 1), setting("PBPB_PRIMARIES", 0), setting("PBPB_SEED", 2)));
}
