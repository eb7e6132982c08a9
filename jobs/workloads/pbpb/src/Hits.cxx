#include "Hits.h"

#include <G4Step.hh>
#include <G4SystemOfUnits.hh>

// "reproducible" keeps dates and UUIDs out of the file, so equal physics gives equal bytes.
Hits::Hits(const std::string &path)
   : G4VSensitiveDetector("hits"),
     fFile((path + "?reproducible=hits").c_str(), "RECREATE"),
     fTree(new TTree("hits", "Energy deposits, one entry per event"))
{
   fTree->Branch("detector", &fDetector);
   fTree->Branch("pdg", &fPdg);
   fTree->Branch("x_mm", &fXMm);
   fTree->Branch("y_mm", &fYMm);
   fTree->Branch("z_mm", &fZMm);
   fTree->Branch("energy_kev", &fEnergyKeV);
}

G4bool Hits::ProcessHits(G4Step *step, G4TouchableHistory *)
{
   const double energy = step->GetTotalEnergyDeposit();
   if (energy <= 0)
      return false;
   const G4StepPoint *point = step->GetPreStepPoint();
   fDetector.push_back(point->GetPhysicalVolume()->GetCopyNo());
   fPdg.push_back(step->GetTrack()->GetDefinition()->GetPDGEncoding());
   fXMm.push_back(point->GetPosition().x() / mm);
   fYMm.push_back(point->GetPosition().y() / mm);
   fZMm.push_back(point->GetPosition().z() / mm);
   fEnergyKeV.push_back(energy / keV);
   return true;
}

template <class T>
void Hits::DigestAndClear(std::vector<T> &column)
{
   fDigest.Update(reinterpret_cast<const UChar_t *>(column.data()), column.size() * sizeof(T));
   column.clear();
}

void Hits::EndOfEvent(G4HCofThisEvent *)
{
   fTree->Fill();
   fCount += fDetector.size();
   for (auto *column : {&fDetector, &fPdg})
      DigestAndClear(*column);
   for (auto *column : {&fXMm, &fYMm, &fZMm, &fEnergyKeV})
      DigestAndClear(*column);
}

bool Hits::Close()
{
   fDigest.Final();
   const bool written = !fFile.IsZombie() && fFile.Write() > 0;
   fFile.Close();
   return written && !fFile.TestBit(TFile::kWriteError);
}
