"""The SEG and SR, judged by programs that are not ours: dciodvfy and an Orthanc server."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import time

import pydicom
import pytest

from tests.findings.phantoms import written
from tests.findings.sources import SOURCES
from tests.readers import dicom_files as dicom


def program(name, package):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the package {package}")
    return found


@pytest.mark.parametrize(
    ("kind", "threshold", "probabilities"),
    [
        *((kind, -9, [0.9, 0.7, 0.8, 0.1]) for kind in SOURCES),
        ("folder", 2, None),
        ("folder", 9, None),
        ("enhanced", 9, None),
    ],
)
def test_dciodvfy_finds_no_error(tmp_path, kind, threshold, probabilities):
    dciodvfy = program("dciodvfy", "dicom3tools")
    written(tmp_path / "out", SOURCES[kind](tmp_path / "scan")[0], threshold, probabilities)
    for name, iod in (("outlines.seg.dcm", "Segmentation"), ("report.sr.dcm", "Comprehensive3DSR")):
        done = subprocess.run([dciodvfy, tmp_path / "out" / name], capture_output=True, check=False)
        lines = done.stderr.decode("latin-1").splitlines()
        assert iod in lines
        assert [line for line in lines if "Error" in line] == []


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    """Sends a request to a server of our own, which answers only this machine."""
    executable, home = program("Orthanc", "orthanc"), tmp_path_factory.mktemp("orthanc")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "StorageDirectory": str(home / "storage"),
        "IndexDirectory": str(home / "storage"),
        "HttpPort": port,
        # Releases that lack this setting listen everywhere, and refuse other machines.
        "HttpBindAddresses": ["127.0.0.1"],
        "RemoteAccessAllowed": False,
        "AuthenticationEnabled": False,
        "DicomServerEnabled": False,
        "Plugins": [],
    }
    (home / "orthanc.json").write_text(json.dumps(settings))

    def ask(path, content=None):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        try:
            connection.request("POST" if content else "GET", path, content)
            response = connection.getresponse()
            body = response.read()
        finally:
            connection.close()
        assert response.status == 200, body
        return json.loads(body)

    log = home / "log"
    with log.open("wb") as output:
        server = subprocess.Popen([executable, home / "orthanc.json"], stderr=output, cwd=home)
    try:
        deadline = time.monotonic() + 60
        while b"Orthanc has started" not in log.read_bytes():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield ask
    finally:
        server.kill()
        server.wait()


@pytest.mark.parametrize(
    ("kind", "threshold"),
    [("folder", 0), ("folder", 9), ("enhanced", 0), ("bare", 0), ("accents", 0)],
)
def test_orthanc_files_both_under_the_source_study(tmp_path, orthanc, kind, threshold):
    path, images = SOURCES[kind](tmp_path / "scan")
    written(tmp_path / "out", path, threshold)
    (study,) = {orthanc("/instances", dicom.encoded(one))["ParentStudy"] for one in images[:3]}
    for file in (tmp_path / "out").glob("*.dcm"):
        stored = orthanc("/instances", file.read_bytes())
        assert (stored["Status"], stored["ParentStudy"]) == ("Success", study)
        tags = orthanc(f"/instances/{stored['ID']}/simplified-tags")
        assert tags["PatientName"] == images[0].get("PatientName", "")
        assert tags["SOPInstanceUID"] == pydicom.dcmread(file).SOPInstanceUID
    series = orthanc(f"/studies/{study}/series")
    assert sorted(one["MainDicomTags"]["Modality"] for one in series) == ["CT", "SEG", "SR"]
