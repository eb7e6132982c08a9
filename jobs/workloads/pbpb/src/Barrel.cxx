#include "Barrel.h"

#include <G4FieldManager.hh>
#include <G4LogicalVolume.hh>
#include <G4NistManager.hh>
#include <G4PVPlacement.hh>
#include <G4SDManager.hh>
#include <G4SystemOfUnits.hh>
#include <G4TransportationManager.hh>
#include <G4Tubs.hh>
#include <G4UniformMagField.hh>

namespace {

G4Material *Nist(const char *name)
{
   return G4NistManager::Instance()->FindOrBuildMaterial(name);
}

} // namespace

G4LogicalVolume *
Barrel::Tube(const G4String &name, G4Material *material, double radius, double thickness, double halfLength, int copy)
{
   auto *shape = new G4Tubs(name, radius, radius + thickness, halfLength, 0, 360 * deg);
   auto *volume = new G4LogicalVolume(shape, material, name);
   new G4PVPlacement(nullptr, {}, volume, name, fWorld, false, copy);
   return volume;
}

G4VPhysicalVolume *Barrel::Construct()
{
   fWorld = new G4LogicalVolume(new G4Tubs("cave", 0, 5 * m, 5 * m, 0, 360 * deg), Nist("G4_AIR"), "cave");
   Tube("vacuum", Nist("G4_Galactic"), 0, 29 * mm, 5 * m);
   Tube("pipe", Nist("G4_Be"), 29 * mm, 0.8 * mm, 5 * m);
   AddTracker();
   AddTpc();
   AddCalorimeter();
   return new G4PVPlacement(nullptr, {}, fWorld, "cave", nullptr, false, 0);
}

void Barrel::AddTracker()
{
   const struct {
      double radius, halfLength;
   } layers[] = {{39 * mm, 141 * mm},  {76 * mm, 141 * mm},  {150 * mm, 222 * mm},
                 {239 * mm, 297 * mm}, {380 * mm, 431 * mm}, {430 * mm, 489 * mm}};
   int copy = 0;
   for (const auto &layer : layers)
      fSensitive.push_back(Tube("silicon", Nist("G4_Si"), layer.radius, 0.3 * mm, layer.halfLength, ++copy));
}

void Barrel::AddTpc()
{
   Tube("inner-cage", Nist("G4_Al"), 848 * mm, 2 * mm, 2.5 * m);
   fSensitive.push_back(Tube("tpc", Nist("G4_Ne"), 850 * mm, 1620 * mm, 2.5 * m, 10));
   Tube("outer-cage", Nist("G4_Al"), 2470 * mm, 2 * mm, 2.5 * m);
}

void Barrel::AddCalorimeter()
{
   // About 20 radiation lengths, in coarser layers than the real calorimeter's 77.
   const int layers = 20;
   const double lead = 5.5 * mm, scintillator = 6.8 * mm, halfLength = 3.4 * m;
   for (int layer = 0; layer < layers; ++layer) {
      const double radius = 4.3 * m + layer * (lead + scintillator);
      Tube("lead", Nist("G4_Pb"), radius, lead, halfLength);
      fSensitive.push_back(
         Tube("scintillator", Nist("G4_POLYSTYRENE"), radius + lead, scintillator, halfLength, 100 + layer));
   }
}

void Barrel::ConstructSDandField()
{
   G4SDManager::GetSDMpointer()->AddNewDetector(fHits);
   for (auto *volume : fSensitive)
      volume->SetSensitiveDetector(fHits);

   auto *field = new G4UniformMagField(G4ThreeVector(0, 0, 0.5 * tesla));
   auto *manager = G4TransportationManager::GetTransportationManager()->GetFieldManager();
   manager->SetDetectorField(field);
   manager->CreateChordFinder(field);
}
