<?xml version="1.0" encoding="utf-8"?>
<!-- A module with no nodes of its own. -->
<RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1"
    VendorName="ORSIS" ModelName="ReplayModule" StandardNameSpace="None"
    SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0"
    MajorVersion="1" MinorVersion="0" SubMinorVersion="0"
    ProductGuid="6F1C2B7C-40D3-4E5B-9A17-3C8E52D0B941" VersionGuid="B25E9D04-7C61-4F8A-8D32-E1A6704C5F19">
  <Category Name="Root"/>
  <Port Name="Device"/>
</RegisterDescription>
