#pragma once

#include <G4VUserDetectorConstruction.hh>

#include <vector>

class G4LogicalVolume;
class G4Material;
class G4VSensitiveDetector;

/// A barrel with the radii of ALICE in LHC Run 1: beam pipe, six silicon layers, a neon TPC and a
/// lead-scintillator calorimeter, in a field of 0.5 T. A hit's detector is its volume's copy number:
/// 1 to 6 for silicon, 10 for the TPC, 100 and up for the calorimeter's layers.
class Barrel : public G4VUserDetectorConstruction {
public:
   explicit Barrel(G4VSensitiveDetector *hits) : fHits(hits) {}

   G4VPhysicalVolume *Construct() override;
   void ConstructSDandField() override;

private:
   G4LogicalVolume *
   Tube(const G4String &name, G4Material *material, double radius, double thickness, double halfLength, int copy = 0);
   void AddTracker();
   void AddTpc();
   void AddCalorimeter();

   G4VSensitiveDetector *fHits;
   G4LogicalVolume *fWorld = nullptr;
   std::vector<G4LogicalVolume *> fSensitive;
};
