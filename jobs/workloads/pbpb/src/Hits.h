#pragma once

#include <G4VSensitiveDetector.hh>
#include <TFile.h>
#include <TMD5.h>
#include <TTree.h>

#include <string>
#include <vector>

/// Collects every energy deposit of an event, and writes it as one entry of the tree "hits".
class Hits : public G4VSensitiveDetector {
public:
   explicit Hits(const std::string &path);

   G4bool ProcessHits(G4Step *step, G4TouchableHistory *) override;
   void EndOfEvent(G4HCofThisEvent *) override;

   /// Closes the file. False if it could not be written whole.
   bool Close();
   /// The MD5 of all hits, once the file is closed.
   std::string Checksum() const { return fDigest.AsString(); }
   std::size_t Count() const { return fCount; }

private:
   template <class T>
   void DigestAndClear(std::vector<T> &column);

   TFile fFile;
   TTree *fTree; // owned by fFile
   TMD5 fDigest;
   std::size_t fCount = 0;
   std::vector<int> fDetector, fPdg;
   std::vector<float> fXMm, fYMm, fZMm, fEnergyKeV;
};
