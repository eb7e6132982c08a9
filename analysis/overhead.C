// The overhead table and its plots, with plain ROOT:
//
//    heptare analyze campaign --output campaign.root
//    root -l -b -q 'analysis/overhead.C("campaign.root")'
//
// Prints the headlines and the table, and writes campaign-overhead.csv, campaign-overhead.pdf and
// campaign-time.pdf. A second argument names another metric than wall_s for the table and the files.

#include <cstdio>
#include <fstream>
#include <memory>
#include <utility>

#include <TError.h>
#include <TROOT.h>
#include <TSystem.h>

#include "cells.h"
#include "draw.h"
#include "headlines.h"

namespace heptare {

inline std::string Figure(const char *format, double value)
{
   return std::isnan(value) ? "" : Form(format, value);
}

// Quotes the text, and keeps a spreadsheet from taking it for a formula.
inline std::string CsvText(const std::string &text)
{
   std::string quoted = text.find_first_of("=+-@") == 0 ? "\"'" : "\"";
   for (const char letter : text)
      quoted += letter == '"' ? "\"\"" : std::string(1, letter);
   return quoted + "\"";
}

inline void WriteCsv(const std::vector<Cell> &cells, const Metric &metric, const std::string &path)
{
   std::ofstream out(path);
   out << "campaign,workload,metric,kernel,arm,versus,slots,pairs,"
          "mean,overhead_pct,ci_low_pct,ci_high_pct,pairing\n";
   for (const Cell &c : cells) {
      for (const std::string &text : {c.campaign, c.workload, metric.name, c.kernel, c.arm, c.versus})
         out << CsvText(text) << ',';
      out << c.slots << ',' << c.pairs.size();
      for (const double value :
           {c.mean, c.overheadPct, heptare::LowPct(c), c.overheadPct + c.halfWidthPct})
         out << ',' << Figure("%.10g", value);
      out << ',' << CsvText(c.pairing) << '\n';
   }
   if (!out.flush())
      throw std::runtime_error("cannot write " + path + "\n  fix: copy it to a folder of your own");
}

inline void Print(const std::vector<Cell> &cells, const Metric &metric)
{
   int width = 3;
   for (const Cell &cell : cells)
      width = std::max(width, int(cell.arm.size()));
   std::string last;
   for (const Cell &c : cells) {
      std::string title;
      for (const std::string &word : {c.campaign, c.workload, c.kernel})
         title += word.empty() ? "" : word + ", ";
      if (title += metric.name + " against " + c.versus; title != last)
         printf("\n%s\nslots  %-*s  pairs %12s %14s %14s %14s  pairing\n", (last = title).c_str(),
                width, "arm", "mean", "overhead %", "95% from", "to");
      printf("%5d  %-*s  %5zu %12.7g %14s %14s %14s  %s\n", c.slots, width, c.arm.c_str(),
             c.pairs.size(), c.mean, Figure("%+.6f", c.overheadPct).c_str(),
             Figure("%+.6f", heptare::LowPct(c)).c_str(),
             Figure("%+.6f", c.overheadPct + c.halfWidthPct).c_str(), c.pairing.c_str());
   }
}

inline void Analyze(const std::string &path, const std::string &name)
{
   const std::unique_ptr<TFile> file(TFile::Open(path.c_str()));
   if (!file || file->IsZombie())
      throw std::runtime_error("ROOT cannot open it\n  fix: write it with heptare analyze --format root");
   const Metric metric = FindMetric(*file, name);
   std::vector<Cell> cells = ReadCells(*file, metric);
   if (cells.empty())
      throw std::runtime_error("none of its trials is paired, as those of logs never are\n"
                               "  fix: give a table a column round; or read the tree named table");
   for (Cell &cell : cells)
      Estimate(cell, metric);
   PrintHeadlines(*file);
   Print(cells, metric);

   std::string stem = TString(path).EndsWith(".root") ? path.substr(0, path.rfind('.')) : path;
   if (name != "wall_s")
      stem += "-" + name;
   const char *axis = metric.unit == "s" ? "time per job (s)" : metric.unit.c_str();
   WriteCsv(cells, metric, stem + "-overhead.csv");
   Draw(cells, {axis, &Cell::mean, nullptr}, stem + "-time.pdf");
   Draw(cells, {"overhead (%)", &Cell::overheadPct, &Cell::halfWidthPct}, stem + "-overhead.pdf");
   printf("\nWrote %s-overhead.csv, -overhead.pdf and -time.pdf\n", stem.c_str());
}

} // namespace heptare

void overhead(const char *path = "campaign.root", const char *metric = "wall_s")
{
   const int level = std::exchange(gErrorIgnoreLevel, int(kFatal)); // one message of ours is enough
   try {
      heptare::Analyze(path, metric);
   } catch (const std::runtime_error &error) {
      fprintf(stderr, "error: %s: %s\n", path, error.what());
      if (gROOT->IsBatch())
         gSystem->Exit(2);
   }
   gErrorIgnoreLevel = level;
}
