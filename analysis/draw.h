// Draws the cells against their slot count: a page for each workload and kernel, a line for each arm.
#pragma once

#include <deque>

#include <TAxis.h>
#include <TCanvas.h>
#include <TGraphErrors.h>
#include <TH1.h>
#include <TMarker.h>
#include <TText.h>

#include "cells.h"

namespace heptare {

struct Quantity {
   const char *axis;
   double Cell::*value;
   double Cell::*error; // or nullptr
};

// TLegend and titles would read a name as TLatex markup, and TText does not.
inline void Write(double x, double y, const std::string &text)
{
   TText style;
   style.SetTextFont(42);
   style.SetTextSize(0.033);
   style.SetTextAlign(12);
   style.DrawTextNDC(x, y, text.c_str());
}

inline void DrawPage(TCanvas &canvas, const std::vector<const Cell *> &cells, const Quantity &what,
                     std::deque<TGraphErrors> &graphs)
{
   std::vector<std::string> arms;
   double low = INFINITY, high = -INFINITY;
   int maxSlots = 1;
   for (const Cell *cell : cells) {
      const size_t at = std::find(arms.begin(), arms.end(), cell->arm) - arms.begin();
      if (at == arms.size()) {
         arms.push_back(cell->arm);
         graphs.emplace_back();
      }
      if (std::isnan(cell->*what.value))
         continue;
      const double value = cell->*what.value;
      const double error = what.error && !std::isnan(cell->*what.error) ? cell->*what.error : 0;
      const double shift = what.error ? 0.03 * at : 0; // so that error bars do not cover each other
      graphs[at].AddPoint(cell->slots + shift, value);
      graphs[at].SetPointError(graphs[at].GetN() - 1, 0, error);
      low = std::min(low, value - error);
      high = std::max(high, value + error);
      maxSlots = std::max(maxSlots, cell->slots);
   }
   if (low > high)
      low = high = 0;
   const double margin = high > low ? 0.08 * (high - low) : 1;
   TH1 *frame = canvas.DrawFrame(0.5, low - margin, maxSlots + 0.5, high + margin);
   frame->GetXaxis()->SetTitle("slots");
   frame->GetXaxis()->SetNdivisions(std::min(maxSlots + 1, 12));
   frame->GetYaxis()->SetTitle(what.axis);
   Write(0.1, 0.95, cells[0]->campaign + " " + cells[0]->workload + " " + cells[0]->kernel);
   const int colours[] = {kBlack, kAzure + 2, kOrange + 7, kTeal + 2, kMagenta - 3, kGray + 2};
   for (size_t at = 0, line = 0; at < arms.size(); ++at) {
      TGraphErrors &graph = graphs[at];
      if (graph.GetN() == 0)
         continue;
      graph.SetLineColor(colours[at % 6]);
      graph.SetMarkerColor(colours[at % 6]);
      graph.SetMarkerStyle(20 + at % 7);
      graph.Draw("LP");
      const double y = 0.87 - 0.05 * line++;
      auto *key = new TMarker(0.74, y, graph.GetMarkerStyle());
      key->SetNDC();
      key->SetMarkerColor(graph.GetMarkerColor());
      key->SetBit(kCanDelete);
      key->Draw();
      Write(0.755, y, arms[at]);
   }
}

inline void Draw(const std::vector<Cell> &cells, const Quantity &what, const std::string &pdf)
{
   std::map<std::tuple<std::string, std::string, std::string>, std::vector<const Cell *>> pages;
   for (const Cell &cell : cells)
      pages[{cell.campaign, cell.workload, cell.kernel}].push_back(&cell);
   TCanvas canvas("heptare", "", 1000, 600);
   canvas.SetRightMargin(0.28);
   canvas.Print((pdf + "[").c_str());
   for (const auto &page : pages) {
      std::deque<TGraphErrors> graphs;
      DrawPage(canvas, page.second, what, graphs);
      canvas.Print(pdf.c_str());
      canvas.Clear();
   }
   canvas.Print((pdf + "]").c_str());
}

} // namespace heptare
